//! Gathers what a prompt carries from the task's directory: its diff.

use std::path::Path;

use super::Planner;
use crate::host;
use crate::policy::deny_rules::{DenyPatterns, DenyRules};
use crate::policy::hidden::HiddenPaths;
use crate::policy::spec::TaskSpec;
use crate::task::{Error, Result};
use crate::workspace;

#[derive(Default)]
pub(super) struct Attachments {
    pub diff: Option<String>,
}

impl Planner<'_> {
    pub(super) async fn attachments(&self, spec: &TaskSpec) -> Result<Attachments> {
        let Some(directory) = spec.directory() else { return Ok(Attachments::default()) };
        let is_in_copy =
            spec.place.workspace().is_some_and(|workspace| workspace.counterpart(Some(directory)) != directory);
        let diff = match &spec.options.diff {
            Some(_) if is_in_copy => {
                return Err(Error::invalid(
                    "this follow-up works in a copy, and `diff` would show your checkout",
                    "Leave it out, or put the output of `errand diff` in the prompt.",
                ));
            }
            Some(revision) => {
                let rules = host::blocking(|| self.rules_of_all_candidates(spec))?;
                Some(self.diff(directory, revision, &rules).await?)
            }
            None => None,
        };
        Ok(Attachments { diff })
    }

    /// Any candidate of a route may get the prompt. One whose rules cannot be read gets no plan, and says why there.
    fn rules_of_all_candidates(&self, spec: &TaskSpec) -> Result<DenyPatterns> {
        let mut all = DenyRules::default();
        for rules in spec.candidates.iter().flat_map(|candidate| self.deny_rules(spec, candidate)) {
            all.unreadable.extend(rules.unreadable);
        }
        all.compile()
    }

    async fn diff(&self, directory: &Path, revision: &str, rules: &DenyPatterns) -> Result<String> {
        let hidden = self.hidden_paths().left_out_of_diff(directory)?;
        let git = self.context.git()?.open(directory).await?;
        let denied_around = |file: &Path| rules.unreadable_around(directory, file).map(Path::to_owned);
        workspace::diff(git, revision, &hidden, rules.has_any().then_some(&denied_around)).await
    }

    fn hidden_paths(&self) -> HiddenPaths {
        let mut paths = self.private_paths();
        paths.extend(self.caller.closed_places());
        HiddenPaths(paths)
    }
}
