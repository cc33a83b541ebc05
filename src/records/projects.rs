//! The projects that tasks have run in.

use std::collections::HashSet;
use std::path::PathBuf;

use super::TaskRecords;
use crate::planner::project_of;
use crate::task::Result;

impl TaskRecords<'_> {
    /// Each once, the most recently used first.
    pub fn projects(self) -> Result<Vec<PathBuf>> {
        let directories = self.context.store()?.directories()?;
        let reached = directories.iter().filter(|directory| self.scope.includes(directory));
        let mut seen = HashSet::new();
        let projects = reached.map(|directory| project_of(directory, &self.context.paths.home));
        Ok(projects.filter(|project| seen.insert(project.clone())).collect())
    }
}
