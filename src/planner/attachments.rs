//! Gathers what a prompt carries from the task's directory: its diff and its instruction files.

use std::path::Path;

use super::Router;
use crate::config::Config;
use crate::host;
use crate::policy::hidden::HiddenPaths;
use crate::policy::places::{Bounds, Root};
use crate::task::{Caller, Result};
use crate::workspace::{self, Instructions};

impl Router {
    pub(super) async fn attached_diff(
        &self,
        directory: &Path,
        revision: &str,
        caller: &Caller,
        config: &Config,
    ) -> Result<String> {
        let hidden = self.hidden_paths(caller, config).left_out_of_diff(directory)?;
        let git = self.git()?.open(directory).await?;
        workspace::diff(git, revision, &hidden).await
    }

    pub(super) fn attached_instructions(
        &self,
        directory: &Path,
        caller: &Caller,
        config: &Config,
    ) -> Vec<Instructions> {
        // Most directories have few such files or none, so the hidden paths are looked up only for one.
        let hidden = std::cell::LazyCell::new(|| self.hidden_paths(caller, config));
        let work_tree = host::work_tree(directory);
        let may_read = |file: &Path| caller.may_read(file) && !hidden.hides(file, directory, work_tree);
        workspace::instructions(directory, &self.paths.home, may_read)
    }

    fn hidden_paths(&self, caller: &Caller, config: &Config) -> HiddenPaths {
        let mut paths = self.private_paths(config);
        let bounds = Bounds::of(caller, &paths, None, &Root::default());
        paths.extend(bounds.closed);
        HiddenPaths(paths)
    }
}
