//! What a task may reach beyond its project: the network and the web.

use super::spec::Candidate;
use crate::task::{Access, Caller, Code, Error, Network, Result, TaskOptions};

/// A request's grants replace the config's. Only a person can go beyond those.
pub fn network(options: &TaskOptions, candidate: &Candidate, caller: &Caller) -> Result<Network> {
    let provider = &candidate.provider;
    if options.network.is_empty() {
        return Ok(if candidate.access == Access::None { Network::default() } else { provider.network.clone() });
    }
    if !caller.is_person()
        && let Some(grant) = options.network.iter().find(|grant| !provider.network.covers(grant))
    {
        return Err(only_a_person(
            &format!("open the network to `{grant}`"),
            &format!("add it to `providers.{}.network`", provider.name),
        ));
    }
    Ok(Network(options.network.clone()))
}

pub fn may_search_web(options: &TaskOptions, candidate: &Candidate, caller: &Caller) -> Result<bool> {
    let provider = &candidate.provider;
    if options.web && !provider.web && !caller.is_person() {
        return Err(only_a_person("turn web search on", &format!("set `providers.{}.web = true`", provider.name)));
    }
    let is_wanted = options.web || (provider.web && candidate.access > Access::None);
    if is_wanted && provider.web_search.is_none() {
        return Err(Error::new(
            Code::Unsupported,
            format!("{} has no web search that errand can turn on", provider.name),
        )
        .hint("Leave `web` out, or choose another provider.")
        .field("web"));
    }
    Ok(is_wanted)
}

/// Refuses each option that would have no effect.
pub fn check_options(options: &TaskOptions, candidate: &Candidate) -> Result<()> {
    let asked =
        [("add_dir", !options.add_dir.is_empty()), ("network", !options.network.is_empty()), ("web", options.web)];
    let Some((option, _)) = asked.into_iter().find(|(_, is_asked)| *is_asked) else { return Ok(()) };
    if candidate.access == Access::None {
        return Err(Error::invalid(
            format!("`{option}` needs tools, and this task has `none` access"),
            format!("Ask for `read`, or leave `{option}` out."),
        )
        .field(option));
    }
    if candidate.capabilities.hosting == super::capabilities::Hosting::AlreadyRunning {
        let message = format!("{} runs outside errand's sandbox, so `{option}` cannot apply", candidate.provider.name);
        return Err(Error::new(Code::Unsupported, message)
            .hint(format!("Leave `{option}` out, or choose another provider."))
            .field(option));
    }
    Ok(())
}

fn only_a_person(action: &str, setting: &str) -> Error {
    Error::new(Code::AccessNotAllowed, format!("only a person can {action}"))
        .hint(format!("Have the user {setting} in errand's config."))
}
