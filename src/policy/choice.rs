//! Whether a request is well formed, which providers it may go to, and with what access.

use std::path::Path;

use crate::config::{Config, DEMO, Provider};
use crate::task::limits::{CHECK_RETRIES, LABEL_BYTES, PROMPT_BYTES};
use crate::task::{Access, Caller, Code, Error, Request, RequestHead, Result, TaskOptions, text};

const LONGEST_ID: usize = 128;

pub fn check_request(request: &Request) -> Result<()> {
    let RequestHead { prompt, id, .. } = &request.head;
    if prompt.len() > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the prompt is over 1 MiB")
            .hint("Put long material in a file in the directory, and name the file in the prompt.")
            .field("prompt"));
    }
    if prompt.trim().is_empty() {
        return Err(Error::invalid("the prompt is empty", "Say what the agent should do.").field("prompt"));
    }
    if let Some(id) = id.as_deref().filter(|id| !is_id(id)) {
        return Err(Error::invalid(
            format!("`{}` is not a valid id", text::label(id)),
            format!("Use up to {LONGEST_ID} letters, digits, `-`, `_` and `.`, starting with a letter or digit."),
        ));
    }
    check_options(&request.options)
}

pub fn check_options(options: &TaskOptions) -> Result<()> {
    let names = [
        ("model", &options.model),
        ("effort", &options.effort),
        ("diff", &options.diff),
        ("ref", &options.revision),
        ("role", &options.role),
    ];
    for (field, value) in names {
        if let Some(value) = value.as_deref().filter(|value| !is_name(value)) {
            return Err(Error::invalid(
                format!("`{}` is not a valid {field}", text::label(value)),
                "Give a plain name.",
            )
            .field(field));
        }
    }
    if options.continue_from.is_some() && options.fork.is_some() {
        return Err(Error::invalid("`continue_from` and `fork` exclude each other", "Give one of them."));
    }
    if let Some(schema) = &options.output_schema {
        super::schema::compile(schema)?;
    }
    if options.check_retries > Some(CHECK_RETRIES) {
        return Err(
            Error::invalid("`check_retries` is too high", format!("Give 0 to {CHECK_RETRIES}.")).field("check_retries")
        );
    }
    if options.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        return Err(
            Error::invalid("the timeout is zero", "Give one such as 5m; every task has a deadline.").field("timeout")
        );
    }
    Ok(())
}

fn is_id(id: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    id.len() <= LONGEST_ID && id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.chars().all(is_plain)
}

/// It becomes an argument, and must not pass for a flag.
fn is_name(value: &str) -> bool {
    !value.is_empty() && !value.starts_with('-') && value.len() <= LABEL_BYTES && !value.contains(char::is_control)
}

/// The providers to try, in order. There is at least one.
pub struct ProviderChoice<'a> {
    pub providers: Vec<&'a Provider>,
    /// Only a route may pass over a provider; one that was named is never swapped.
    pub is_route: bool,
}

pub fn choose<'a>(
    name: Option<&str>,
    config: &'a Config,
    is_installed: impl Fn(&Provider) -> bool,
) -> Result<ProviderChoice<'a>> {
    let enabled = || config.providers.iter().filter(|provider| provider.enabled);
    let only = |provider| ProviderChoice { providers: vec![provider], is_route: false };
    let Some(name) = name.or(config.general.default_provider.as_deref()) else {
        return enabled().find(|provider| provider.name != DEMO && is_installed(provider)).map(only).ok_or_else(|| {
            Error::new(Code::NotInstalled, "no agent is installed")
                .hint("`errand doctor` says how to install one. `errand run -p demo hello` needs none.")
        });
    };
    let name = config.full_name(name);
    let named = |name: &str| enabled().find(|provider| provider.name == name);
    if let Some(route) = config.general.routes.get(name) {
        let first_mentions =
            route.providers.iter().enumerate().filter(|(at, name)| !route.providers[..*at].contains(name));
        let providers: Vec<_> = first_mentions.filter_map(|(_, name)| named(name)).collect();
        if providers.is_empty() {
            return Err(super::failover::all_disabled());
        }
        return Ok(ProviderChoice { providers, is_route: true });
    }
    named(name).map(only).ok_or_else(|| {
        let known: Vec<&str> =
            enabled().map(|provider| &provider.name).chain(config.general.routes.keys()).map(String::as_str).collect();
        let problem =
            if config.provider(name).is_some() { "is disabled in the config" } else { "is not a provider or route" };
        Error::new(Code::UnknownProvider, format!("`{}` {problem}", text::label(name)))
            .hint(format!("Choose one of {}.", known.join(", ")))
    })
}

pub(super) fn access(
    asked: Option<Access>,
    directory: Option<&Path>,
    caller: &Caller,
    provider: &Provider,
) -> Result<Access> {
    let ceiling = caller.access_in(directory).unwrap_or(Access::Write);
    let access = asked.unwrap_or(provider.default_access.min(ceiling));
    let refuse =
        |message: String, hint: String| Err(Error::new(Code::AccessNotAllowed, message).hint(hint).field("access"));
    if access > ceiling {
        return refuse(
            format!("the caller has `{ceiling}` access itself, so its task cannot have `{access}`"),
            format!("Ask for `{ceiling}`."),
        );
    }
    if access > provider.max_access {
        let Provider { name, max_access, .. } = provider;
        return refuse(
            format!("{name} is limited to `{max_access}` access"),
            format!("Ask for `{max_access}`, or have the user raise `providers.{name}.max_access` in errand's config."),
        );
    }
    Ok(access)
}
