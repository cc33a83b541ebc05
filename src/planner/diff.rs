//! Takes the diff that a prompt carries, without what the task may not read.

use std::path::{Path, PathBuf};

use super::Planner;
use crate::host;
use crate::policy::deny_rules::{DenyPatterns, DenyRules};
use crate::policy::hidden::HiddenPaths;
use crate::policy::spec::TaskSpec;
use crate::task::{AttachedDiff, Error, Result};
use crate::workspace::{self, DiffRequest};

/// Which files of a directory errand itself must not pass on.
pub struct DiffScreen {
    directory: PathBuf,
    hidden: Vec<PathBuf>,
    rules: DenyPatterns,
}

impl DiffScreen {
    /// For such a file, what to name in its place. Both paths start from the directory.
    pub fn hidden_around(&self, file: &Path) -> Option<PathBuf> {
        let hidden = self.hidden.iter().find(|path| file.starts_with(path)).map(PathBuf::as_path);
        hidden.or_else(|| self.rules.unreadable_around(&self.directory, file)).map(Path::to_owned)
    }
}

impl Planner<'_> {
    /// The tasks of one request get one diff, so that all see the same.
    pub async fn diff(&self, specs: &[TaskSpec]) -> Result<Option<AttachedDiff>> {
        let spec = &specs[0];
        let (Some(directory), Some(revision)) = (spec.directory(), &spec.options.diff) else { return Ok(None) };
        if spec.place.workspace().is_some_and(|workspace| workspace.counterpart(Some(directory)) != directory) {
            return Err(Error::invalid(
                "this follow-up works in a copy, and `diff` would show your checkout",
                "Leave it out: the agent has the copy, with the changes of its earlier turns.",
            ));
        }
        let screen = self.diff_screen(specs, directory)?;
        let scope = spec.options.review.clone().unwrap_or_default();
        let request = DiffRequest {
            directory,
            revision,
            is_staged: scope.is_staged,
            paths: &scope.paths,
            hidden_around: &|file| screen.hidden_around(file),
        };
        workspace::diff(&self.context.git()?, &request).await.map(Some)
    }

    /// Any candidate of a route may get the prompt. One whose rules cannot be read gets no plan, and says why there.
    pub fn diff_screen(&self, specs: &[TaskSpec], directory: &Path) -> Result<DiffScreen> {
        host::blocking(|| {
            let mut all = DenyRules::default();
            for spec in specs {
                for rules in spec.candidates.iter().flat_map(|candidate| self.deny_rules(spec, candidate)) {
                    all.unreadable.extend(rules.unreadable);
                }
            }
            let hidden = self.hidden_paths().left_out_of_diff(directory)?;
            Ok(DiffScreen { directory: directory.to_owned(), hidden, rules: all.compile()? })
        })
    }

    pub(super) fn hidden_paths(&self) -> HiddenPaths {
        let mut paths = self.private_paths();
        paths.extend(self.caller.closed_places());
        HiddenPaths(paths)
    }
}
