//! When a route goes on to its next provider. The planner, the store and the supervisor all ask here.

use crate::task::{Attempt, Changes, Code, Error, Result};

/// The providers of one task that have been passed over.
#[derive(Clone)]
pub struct Failover {
    is_route: bool,
    pub passed_over: Vec<Attempt>,
}

impl Failover {
    pub fn new(is_route: bool) -> Self {
        Self { is_route, passed_over: Vec::new() }
    }

    /// Takes what became of one provider. `None` means that the next is to be tried.
    pub fn judge<T>(&mut self, provider: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.is_route && may_fail_over(&error) => {
                self.passed_over.push(Attempt { provider: provider.into(), error });
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Takes what planning makes of each provider in turn, and keeps those that can run. There is at least one.
    pub fn keep_usable<'a, T>(&mut self, outcomes: impl Iterator<Item = (&'a str, Result<T>)>) -> Result<Vec<T>> {
        let mut usable = Vec::new();
        for (provider, outcome) in outcomes {
            match self.judge(provider, outcome) {
                Ok(one) => usable.extend(one),
                // The route ends here, and the providers before this one may still run.
                Err(error) if error.code == Code::ApiKeyNotAllowed && !usable.is_empty() => {
                    self.passed_over.push(Attempt { provider: provider.into(), error });
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        if usable.is_empty() { Err(self.exhausted()) } else { Ok(usable) }
    }

    /// The refusal once every provider has been passed over.
    pub fn exhausted(&self) -> Error {
        let Some(last) = self.passed_over.last() else { return all_disabled() };
        let reasons: Vec<&str> = self.passed_over.iter().map(|attempt| attempt.error.message.as_str()).collect();
        Error { message: format!("no provider of the route can run: {}", reasons.join("; ")), ..last.error.clone() }
    }
}

/// Whether a route goes on after a launch that failed. `changes` is what was found in its workspace, if it had one.
/// The next agent must not start on another's edits, nor in a workspace that could not be read.
pub fn may_fail_over_after_launch(error: &Error, changes: Option<Result<&Changes, &Error>>) -> bool {
    let is_untouched = match changes {
        None => true,
        Some(Ok(changes)) => changes.is_empty(),
        Some(Err(_)) => false,
    };
    is_untouched && may_fail_over(error)
}

/// A refused key or endpoint is not among these: it may be a company's, whose work must not move to a personal plan.
pub fn may_fail_over(error: &Error) -> bool {
    matches!(
        error.code,
        Code::NotInstalled
            | Code::NotRunning
            | Code::UnsupportedVersion
            | Code::NotLoggedIn
            | Code::QuotaExhausted
            | Code::BudgetExhausted
    )
}

pub fn all_disabled() -> Error {
    Error::new(Code::UnknownProvider, "every provider of the route is disabled").hint("Enable one in the config.")
}
