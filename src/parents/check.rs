//! What `doctor` says of each parent.

use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::manifest::Manifest;
use super::server::ServerEntry;
use super::{Action, Parent, SetupContext, desktop, own_path};
use crate::config::{CONFIG_VARIABLE, STATE_VARIABLE};
use crate::host::locate;
use crate::task::{Interval, Result};

#[derive(Serialize)]
pub struct ParentCheckup {
    pub parent: Parent,
    pub installed: bool,
    pub status: Status,
    pub file: Option<PathBuf>,
    pub problem: Option<String>,
    pub next: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ready,
    NotInstalled,
    StaleBinary,
    TimeoutMismatch,
    OtherPaths,
    Outdated,
    /// `install` would be refused.
    Broken,
}

pub fn check_all(context: &SetupContext) -> Vec<ParentCheckup> {
    let check = |&parent| {
        let next = Some(format!("Run `errand install {parent}`."));
        let mut checkup =
            ParentCheckup { parent, installed: false, status: Status::NotInstalled, file: None, problem: None, next };
        match checkup.examine(context) {
            Ok(Some((status, problem))) => ParentCheckup { status, problem: Some(problem), ..checkup },
            Ok(None) if checkup.installed => ParentCheckup { status: Status::Ready, next: None, ..checkup },
            Ok(None) => checkup,
            Err(error) => ParentCheckup {
                status: Status::Broken,
                problem: Some(error.message),
                next: Some(error.hint),
                ..checkup
            },
        }
    };
    Parent::VARIANTS.iter().map(check).collect()
}

impl ParentCheckup {
    /// Fills in where the set-up is and whether it is there, and returns its first fault.
    fn examine(&mut self, context: &SetupContext) -> Result<Option<(Status, String)>> {
        if let Some(manifest) = Manifest::of(self.parent) {
            self.file = Some(manifest.main_file(context)?.0);
            let Some(entry) = ServerEntry::read(&manifest, context)? else {
                return self.examine_plugin(&manifest, context);
            };
            self.installed = true;
            // One that is reached by URL is the user's own work.
            let Some(command) = &entry.command else { return Ok(None) };
            if !own_path::is_this_binary(command) {
                let fault = if command.exists() { "is not this errand" } else { "is not the path of a file" };
                return Ok(Some((Status::StaleBinary, format!("its command, {}, {fault}", command.display()))));
            }
            if let Some(fault) = fault_in(&entry, &manifest, context) {
                return Ok(Some(fault));
            }
        } else {
            let (file, installed) = desktop::patch_file(context)?;
            self.file = Some(file);
            self.installed = installed;
            if !installed {
                return Ok(None);
            }
        }
        let changes = super::install(self.parent, None, true, context)?.files;
        let first = changes.iter().find(|change| change.action != Action::Keep);
        Ok(first.map(|change| (Status::Outdated, format!("{} is not as errand would write it", change.path.display()))))
    }

    /// The plugin pins nothing, and runs whichever `errand` is on the parent's PATH.
    fn examine_plugin(&mut self, manifest: &Manifest, context: &SetupContext) -> Result<Option<(Status, String)>> {
        let Some(pointer) = &manifest.plugin else { return Ok(None) };
        self.installed = manifest.saved(pointer, context)?.is_some_and(|plugin| plugin["enabled"] != false);
        let on_path = context.ambient.get("PATH").and_then(|path| locate::on_path("errand", path));
        if !self.installed
            || on_path.is_some_and(|found| own_path::is_this_binary(&found) || own_path::is_own_launcher(&found))
        {
            return Ok(None);
        }
        self.next = Some(format!("Put {} on PATH as `errand`.", own_path::lasting(context)?.display()));
        Ok(Some((Status::StaleBinary, "its plugin runs the `errand` on PATH, which is not this one".into())))
    }
}

fn fault_in(entry: &ServerEntry, manifest: &Manifest, context: &SetupContext) -> Option<(Status, String)> {
    if !entry.timing.fits() {
        let wait = Interval(entry.timing.wait);
        let timeout = Interval(entry.timing.timeout);
        let problem = format!("errand waits {wait} for a task, but {} ends a call after {timeout}", manifest.title);
        return Some((Status::TimeoutMismatch, problem));
    }
    let pins = [(CONFIG_VARIABLE, &context.paths.config_file), (STATE_VARIABLE, &context.paths.state_root)];
    pins.into_iter().find_map(|(variable, ours)| {
        let pinned = entry.env.get(variable)?.as_str().filter(|pinned| ours.as_os_str() != *pinned)?;
        Some((Status::OtherPaths, format!("it sets {variable} to {pinned}, but this errand uses {}", ours.display())))
    })
}
