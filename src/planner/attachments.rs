//! Gathers the instruction files that a prompt carries from the task's directory.

use std::path::Path;

use super::Planner;
use crate::host;
use crate::policy::deny_rules::{DenyRules, RuledPath};
use crate::policy::spec::TaskSpec;
use crate::task::Result;
use crate::workspace::{self, Instructions};

impl Planner<'_> {
    pub(super) fn instructions(&self, spec: &TaskSpec) -> Result<Vec<Instructions>> {
        let Some(directory) = spec.directory() else { return Ok(Vec::new()) };
        let mut all = DenyRules::default();
        for rules in spec.candidates.iter().flat_map(|candidate| self.deny_rules(spec, candidate)) {
            all.unreadable.extend(rules.unreadable);
        }
        let rules = all.compile()?;
        // Most directories have few such files or none, so the hidden paths are looked up only for one.
        let hidden = std::cell::LazyCell::new(|| self.hidden_paths());
        let work_tree = host::work_tree(directory);
        let may_read = |file: &Path| {
            let is_denied = rules.forbids_reading(RuledPath::File(file));
            self.caller.may_read(file) && !is_denied && !hidden.hides(file, directory, work_tree)
        };
        Ok(workspace::instructions(directory, &self.context.paths.home, may_read))
    }
}
