//! Whether a request is well formed, which providers it may go to, and with what access.

use crate::config::{Config, DEMO, Provider};
use crate::task::limits::{LABEL_BYTES, PROMPT_BYTES};
use crate::task::{Access, Attempt, Caller, Code, Error, Request, Result, text};

const LONGEST_ID: usize = 128;

pub fn check_request(request: &Request) -> Result<()> {
    if request.prompt.len() > PROMPT_BYTES {
        return Err(Error::new(Code::InputTooLarge, "the prompt is over 1 MiB")
            .hint("Put long material in a file in the directory, and name the file in the prompt."));
    }
    if request.prompt.trim().is_empty() {
        return Err(Error::invalid("the prompt is empty", "Say what the agent should do."));
    }
    for (field, value) in
        [("model", &request.model), ("effort", &request.effort), ("diff", &request.diff), ("ref", &request.revision)]
    {
        let is_name = |value: &String| !value.is_empty() && !value.starts_with('-') && value.len() <= LABEL_BYTES;
        if let Some(value) = value.as_ref().filter(|value| !is_name(value) || value.contains(char::is_control)) {
            return Err(Error::invalid(
                format!("`{}` is not a valid {field}", text::label(value)),
                "Give a plain name.",
            ));
        }
    }
    let is_id = |id: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        id.len() <= LONGEST_ID && id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.chars().all(is_plain)
    };
    if let Some(id) = request.id.as_deref().filter(|id| !is_id(id)) {
        return Err(Error::invalid(
            format!("`{}` is not a valid id", text::label(id)),
            format!("Use up to {LONGEST_ID} letters, digits, `-`, `_` and `.`, starting with a letter or digit."),
        ));
    }
    if request.continue_from.is_some() && request.fork.is_some() {
        return Err(Error::invalid("`continue_from` and `fork` exclude each other", "Give one of them."));
    }
    request.output_schema.as_ref().map(super::schema::compile).transpose()?;
    if request.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        return Err(Error::invalid("the timeout is zero", "Give one such as 5m; every task has a deadline."));
    }
    Ok(())
}

/// The providers to try, in order.
pub struct Choice<'a> {
    pub providers: Vec<&'a Provider>,
    /// Only a route may pass over a provider; one that was named is never swapped.
    pub is_route: bool,
}

pub fn choose<'a>(
    name: Option<&str>,
    config: &'a Config,
    is_installed: impl Fn(&Provider) -> bool,
) -> Result<Choice<'a>> {
    let enabled = || config.providers.iter().filter(|provider| provider.enabled);
    let only = |provider| Choice { providers: vec![provider], is_route: false };
    let Some(name) = name.or(config.general.default_provider.as_deref()) else {
        return enabled().find(|provider| provider.name != DEMO && is_installed(provider)).map(only).ok_or_else(|| {
            Error::new(Code::NotInstalled, "no agent is installed")
                .hint("`errand doctor` says how to install one. `errand run -p demo hello` needs none.")
        });
    };
    let named = |name: &str| enabled().find(|provider| provider.name == name);
    if let Some(route) = config.general.routes.get(name) {
        let first_mentions =
            route.providers.iter().enumerate().filter(|(at, name)| !route.providers[..*at].contains(name));
        return Ok(Choice { providers: first_mentions.filter_map(|(_, name)| named(name)).collect(), is_route: true });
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

pub fn access(request: &Request, caller: &Caller, provider: &Provider) -> Result<Access> {
    let ceiling = caller.access_in(request.cwd.as_deref()).unwrap_or(Access::Write);
    let access = request.access.unwrap_or(provider.default_access.min(provider.max_access).min(ceiling));
    let refuse = |message: String, hint: String| Err(Error::new(Code::AccessNotAllowed, message).hint(hint));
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

/// Whether a route goes on to its next provider after this error. A refused key or endpoint may be a company's,
/// whose work must not move to a personal plan.
pub fn may_fail_over(error: &Error) -> bool {
    use Code::*;
    matches!(
        error.code,
        NotInstalled | NotRunning | UnsupportedVersion | NotLoggedIn | QuotaExhausted | BudgetExhausted
    )
}

/// The refusal for a route whose providers were all passed over.
pub fn no_provider_left(attempts: &[Attempt]) -> Error {
    let Some(last) = attempts.last() else {
        return Error::new(Code::UnknownProvider, "every provider of the route is disabled")
            .hint("Enable one in the config.");
    };
    let reasons: Vec<&str> = attempts.iter().map(|attempt| attempt.error.message.as_str()).collect();
    Error { message: format!("no provider of the route can run: {}", reasons.join("; ")), ..last.error.clone() }
}
