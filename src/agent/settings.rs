//! Reads the user's saved settings in a vendor's own config. Never a login, and never a repository's.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{acp, claude, codex, dsh};
use crate::config::{Paths, Provider, Vendor};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::policy::secrets::DenyRules;
use crate::policy::{VendorSetup, places};
use crate::task::{Code, Error, Purpose, Result, text};

/// What a vendor's set-up may depend on. It never includes the task.
pub struct Situation<'a> {
    pub provider: &'a Provider,
    pub program: Option<&'a Program>,
    /// Only for an agent that starts in it.
    pub directory: Option<&'a Path>,
    pub purpose: &'a Purpose,
    pub ambient: &'a Environment,
    pub paths: &'a Paths,
}

impl Situation<'_> {
    /// The vendor's own folder, which the variable may move.
    pub fn home(&self, variable: &str, usual: &str) -> PathBuf {
        let named = self.provider.env.get(variable).or(self.ambient.get(variable));
        self.paths.expand(named.filter(|path| Path::new(path).is_absolute()).map_or(usual, String::as_str))
    }
}

pub fn vendor_setup(situation: &Situation) -> Result<VendorSetup> {
    let Situation { provider, ambient, paths, .. } = situation;
    let setup = match provider.vendor_settings {
        None => Ok(VendorSetup::default()),
        Some(Vendor::Claude) => claude::setup(situation),
        Some(Vendor::Codex) => codex::setup(situation),
        Some(Vendor::Dsh) => dsh::setup(situation),
        Some(Vendor::Copilot) => acp::copilot::setup(situation),
    }?;
    Ok(VendorSetup { login_renewal: places::login_renewal(provider, ambient, paths), ..setup })
}

/// Where an agent's deny rules are looked for.
pub struct DenyScope<'a> {
    pub provider: &'a Provider,
    /// The task's directory among the user's own files, and the top of its project.
    pub directory: &'a Path,
    pub root: &'a Path,
    pub ambient: &'a Environment,
    pub paths: &'a Paths,
}

/// What the bare agent would refuse to read or edit there. Nothing else is taken from a repository's settings.
pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    match scope.provider.vendor_settings {
        Some(Vendor::Codex) => codex::deny_rules(scope),
        _ => Ok(DenyRules::default()),
    }
}

/// A missing or empty file gives the default. A broken one is an error, since it may hold deny rules.
pub(super) fn read_json<T: DeserializeOwned + Default>(file: &Path) -> Result<T> {
    let broken = |cause: String| {
        Error::new(Code::InvalidConfig, format!("cannot read {}: {cause}", file.display()))
            .hint("Correct or remove that file.")
    };
    let source = match std::fs::read(file) {
        Ok(bytes) => text::decode(&bytes).0,
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(T::default()),
        Err(cause) => return Err(broken(cause.to_string())),
    };
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    // By way of a `Value`, the last of two equal keys wins, as it does for the vendors.
    let value: Value =
        jsonc_parser::parse_to_serde_value(&source, &options).map_err(|cause| broken(cause.to_string()))?;
    if value.is_null() {
        return Ok(T::default());
    }
    serde_path_to_error::deserialize(value).map_err(|cause| broken(cause.to_string()))
}
