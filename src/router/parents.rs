//! Setting errand up in the programs that call it.

use super::Router;
use crate::parents::{self, InstallReport, Parent, ParentCheckup, SetupContext};
use crate::task::{Interval, Result};

impl Router {
    pub fn install(&self, parent: Parent, wait: Option<Interval>, dry_run: bool) -> Result<InstallReport> {
        self.on_machine(|machine| parents::install(parent, wait, dry_run, machine))
    }

    pub fn uninstall(&self, parent: Parent, dry_run: bool) -> Result<InstallReport> {
        self.on_machine(|machine| parents::uninstall(parent, dry_run, machine))
    }

    pub fn check_parents(&self) -> Result<Vec<ParentCheckup>> {
        self.on_machine(|machine| Ok(parents::check_all(machine)))
    }

    fn on_machine<T>(&self, act: impl FnOnce(&SetupContext) -> Result<T>) -> Result<T> {
        self.context.check_depth()?;
        act(&SetupContext { paths: &self.context.paths, ambient: &self.context.ambient, config: &*self.config()? })
    }
}
