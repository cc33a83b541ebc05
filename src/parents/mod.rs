//! Sets errand up in the programs that call it, takes it out again, and checks what is there.
//!
//! A parent's set-up is a list of parts (`manifest`, `dsh`, `desktop`). `plan` turns them into edits
//! without writing anything, so a dry-run shows, and `doctor` checks, the very edits that are made.

mod check;
mod desktop;
mod disk;
mod dsh;
pub(crate) mod formats;
mod grants;
mod manifest;
mod own_path;
mod plan;
mod plugin;
pub(crate) mod receipt;
pub mod recognition;
pub mod sandbox_state;
mod server;

use std::path::PathBuf;

use serde::Serialize;

pub use check::{ParentCheckup, Status, check_all};
pub use plan::{Action, Change};
pub use server::DEFAULT_WAIT;

use crate::config::{Config, Paths};
use crate::host::Environment;
use crate::task::{Code, Error, Interval, Result};
use manifest::Manifest;
use plan::{EditPlan, SetupPart};
use server::{ServerEntry, Timing};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display, strum::VariantArray, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Parent {
    Codex,
    #[value(alias = "claude_code", alias = "claude")]
    ClaudeCode,
    Dsh,
    Copilot,
    Gemini,
    Cursor,
    Vscode,
    #[value(alias = "dsh_desktop")]
    DshDesktop,
}

/// What a set-up depends on.
pub struct SetupContext<'a> {
    pub paths: &'a Paths,
    pub ambient: &'a Environment,
    pub config: &'a Config,
}

#[derive(Serialize)]
pub struct InstallReport {
    pub parent: Parent,
    pub dry_run: bool,
    pub changed: bool,
    pub files: Vec<Change>,
    pub next: String,
    /// What stops working.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<&'static str>,
}

/// The parts that must be there, and those that must not.
struct ParentSetup {
    wanted: Vec<SetupPart>,
    unwanted: Vec<SetupPart>,
    next: String,
}

pub fn install(parent: Parent, wait: Option<Interval>, dry_run: bool, context: &SetupContext) -> Result<InstallReport> {
    carry_out(parent, setup(parent, wait, context)?, dry_run, context)
}

pub fn uninstall(parent: Parent, dry_run: bool, context: &SetupContext) -> Result<InstallReport> {
    let mut unwanted = match Manifest::of(parent) {
        Some(manifest) => manifest.parts(Default::default(), context)?,
        None => desktop::parts_to_remove(context)?,
    };
    if parent == Parent::Dsh {
        unwanted.extend(dsh::parts_to_remove(context)?);
    }
    let next = "Sessions that are running keep errand until they restart.".into();
    let mut report = carry_out(parent, ParentSetup { wanted: Vec::new(), unwanted, next }, dry_run, context)?;
    if parent == Parent::Dsh && report.changed {
        report.warning = Some(dsh::UNINSTALL_WARNING);
    }
    Ok(report)
}

/// The workspaces of a client whose calls do not say where it works.
pub fn saved_workspaces(client: &str, context: &SetupContext) -> Vec<PathBuf> {
    if recognition::starts_server_in_workspace(client) {
        return Vec::new();
    }
    dsh::workspaces(context).unwrap_or_default()
}

fn setup(parent: Parent, wait: Option<Interval>, context: &SetupContext) -> Result<ParentSetup> {
    let Some(manifest) = Manifest::of(parent) else {
        return match wait {
            Some(_) => Err(Error::invalid(format!("{parent} calls no tools, so it has no wait"), "Leave out --wait.")),
            None => desktop::setup(context),
        };
    };
    let installed = ServerEntry::read(&manifest, context)?;
    if installed.as_ref().is_some_and(|entry| entry.command.is_none()) {
        let path = manifest.main_file(context)?.0;
        let message = format!("{} has a server named errand that is not a local command", path.display());
        return Err(Error::new(Code::InvalidConfig, message).hint("Rename or remove that entry, then try again."));
    }
    let timing = Timing::choose(&manifest, wait, installed.as_ref())?;
    let settings = server::settings(&manifest, timing, installed.as_ref(), context)?;
    // An entry that was written by hand pins no paths.
    let was_set_up = installed.is_some_and(|entry| entry.env.contains_key(crate::config::CONFIG_VARIABLE));
    let wanted = manifest.keep_stricter_choices(manifest.parts(settings, context)?, was_set_up)?;
    let mut setup = ParentSetup { wanted, unwanted: Vec::new(), next: manifest.next };
    if parent == Parent::Dsh {
        dsh::add_to_web(&mut setup, context)?;
    }
    Ok(setup)
}

fn carry_out(parent: Parent, setup: ParentSetup, dry_run: bool, context: &SetupContext) -> Result<InstallReport> {
    let plan = EditPlan::new(&setup, context.paths)?;
    let files = plan.changes();
    if !dry_run {
        plan.commit(context.paths)?;
    }
    let changed = files.iter().any(|change| change.action != Action::Keep);
    Ok(InstallReport { parent, dry_run, changed, files, next: setup.next, warning: None })
}

impl SetupContext<'_> {
    /// The first candidate that starts with `~`, or with a `$VARIABLE` that is set.
    fn first_path(&self, candidates: &[impl AsRef<str>]) -> Result<PathBuf> {
        for candidate in candidates.iter().map(AsRef::as_ref) {
            let Some(named) = candidate.strip_prefix('$') else { return Ok(self.paths.expand(candidate)) };
            let (variable, rest) = named.split_once('/').unwrap_or((named, ""));
            let Some(mut path) = self.ambient.get(variable).map(|value| self.paths.expand(value)) else { continue };
            if path.is_relative() {
                let message = format!("{variable} is the relative path {}", path.display());
                return Err(Error::new(Code::InvalidConfig, message).hint("Give an absolute path."));
            }
            path.extend(rest.split_terminator('/'));
            return Ok(path);
        }
        unreachable!("the last candidate names no variable")
    }
}
