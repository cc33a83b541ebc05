//! Reads the user's saved settings in a vendor's own config. Never a login, and of a repository's only the
//! deny rules and which instruction files count.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{acp, claude, codex, dsh};
use crate::config::{InstructionSources, Paths, Provider, Vendor};
use crate::host::locate::Program;
use crate::host::{self, Environment};
use crate::policy::deny_rules::{DenyRules, PathRule, RuleEffect, RuleList};
use crate::policy::{ERRAND_PROGRAM, PASSWORD, REAL_SHELL, SCRATCH, VendorSetup, places};
use crate::task::{Code, Error, Purpose, Result, Workspace, text};

const MOST_SETTINGS_BYTES: u64 = 4 * 1024 * 1024;
/// Every file of a project is matched against all of them.
const MOST_RULE_BYTES: usize = 256 * 1024;

/// What a vendor's set-up may depend on. It never includes the task.
pub struct Situation<'a> {
    pub provider: &'a Provider,
    pub program: Option<&'a Program>,
    /// Only for an agent that starts in it.
    pub directory: Option<&'a Path>,
    /// For a task with tools, wherever its agent starts.
    pub task_directory: Option<&'a Path>,
    /// For a task with tools in one of the user's directories.
    pub deny_scope: Option<DenyScope<'a>>,
    /// Only one that the task sees at another path than the project's.
    pub workspace: Option<&'a Workspace>,
    pub purpose: &'a Purpose,
    pub ambient: &'a Environment,
    pub paths: &'a Paths,
}

impl Situation<'_> {
    /// The vendor's own folder, which the variable may move.
    pub fn home(&self, variable: &str, usual: &str) -> PathBuf {
        named_path(variable, self.provider, self.ambient).unwrap_or_else(|| self.paths.expand(usual))
    }
}

pub(super) fn named_path(variable: &str, provider: &Provider, ambient: &Environment) -> Option<PathBuf> {
    provider.env.get(variable).or(ambient.get(variable)).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn vendor_setup(situation: &Situation) -> Result<VendorSetup> {
    let Situation { provider, ambient, paths, .. } = situation;
    let setup = match provider.vendor_settings {
        None => Ok(VendorSetup::default()),
        Some(Vendor::Claude) => claude::setup(situation),
        Some(Vendor::Codex) => codex::setup(situation),
        Some(Vendor::Dsh) => dsh::setup(situation),
        Some(Vendor::Copilot) => acp::copilot::setup(situation),
        Some(Vendor::Opencode) => acp::opencode::setup(situation),
        Some(Vendor::Gemini) => acp::gemini::setup(situation),
        Some(Vendor::Qwen) => acp::gemini::qwen::setup(situation),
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

impl DenyScope<'_> {
    /// The vendor's own folder, which the variable may move.
    pub fn home(&self, variable: &str, usual: &str) -> PathBuf {
        self.named_path(variable).unwrap_or_else(|| self.paths.expand(usual))
    }

    pub fn named_path(&self, variable: &str) -> Option<PathBuf> {
        named_path(variable, self.provider, self.ambient)
    }

    /// The top of the project, and the directory if that is another.
    pub fn folders(&self) -> Vec<&Path> {
        if self.root == self.directory { vec![self.root] } else { vec![self.root, self.directory] }
    }

    /// The directory, and each folder above it up to the top of the project.
    pub fn way_up(&self) -> impl Iterator<Item = &Path> {
        self.directory.ancestors().take_while(|folder| folder.starts_with(self.root))
    }

    /// For a pattern that is written as in a shell: absolute, from `~`, or else from the base.
    pub fn path_rule(&self, base: &Path, pattern: &str, effect: RuleEffect) -> PathRule {
        match pattern.split_once('/').unwrap_or((pattern, "")) {
            ("~", rest) => PathRule::new(&self.paths.home, rest, effect),
            _ if pattern.starts_with('/') => PathRule::new(Path::new("/"), pattern, effect),
            _ => PathRule::new(base, pattern, effect),
        }
    }
}

/// What the bare agent would refuse to read, edit or run there. No permission is taken from a repository's settings.
pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let mut rules = match scope.provider.vendor_settings {
        // DSH has no rules about paths.
        None | Some(Vendor::Dsh) => DenyRules::default(),
        Some(Vendor::Gemini) => acp::gemini::deny_rules(scope)?,
        Some(Vendor::Codex) => codex::deny_rules(scope)?,
        Some(Vendor::Claude) => claude::deny_rules(scope)?,
        Some(Vendor::Copilot) => acp::copilot::deny_rules(scope)?,
        Some(Vendor::Opencode) => acp::opencode::deny_rules(scope)?,
        Some(Vendor::Qwen) => acp::gemini::qwen::deny_rules(scope)?,
    };
    let all = rules.unreadable.iter().chain(&rules.unwritable).flat_map(|list| &list.rules);
    let path_bytes: usize = all.map(|rule| rule.base.as_os_str().len() + rule.pattern.len()).sum();
    let command_bytes: usize =
        rules.commands.iter().flat_map(|list| &list.0).map(|rule| rule.pattern.text().len()).sum();
    if path_bytes + command_bytes > MOST_RULE_BYTES {
        let message = format!("the deny rules of {} are over 256 KiB", scope.provider.name);
        return Err(
            Error::new(Code::InvalidConfig, message).hint("Shorten them, in your settings and in the repository's.")
        );
    }
    for lists in [&mut rules.unreadable, &mut rules.unwritable] {
        lists.retain(|list| list.rules.iter().any(|rule| rule.effect == RuleEffect::Deny));
        lists.iter_mut().for_each(add_real_paths);
    }
    Ok(rules)
}

/// Where the bare agent would look for instructions: its manifest's places, with what its settings add or turn off.
pub fn instruction_sources(scope: &DenyScope) -> Result<InstructionSources> {
    let mut sources = scope.provider.instructions.clone();
    match scope.provider.vendor_settings {
        None | Some(Vendor::Copilot | Vendor::Dsh) => {}
        Some(Vendor::Claude) => claude::adjust_instructions(scope, &mut sources)?,
        Some(Vendor::Codex) => codex::adjust_instructions(scope, &mut sources)?,
        Some(Vendor::Opencode) => acp::opencode::adjust_instructions(scope, &mut sources)?,
        Some(Vendor::Gemini) => acp::gemini::adjust_instructions(scope, &mut sources)?,
        Some(Vendor::Qwen) => acp::gemini::qwen::adjust_instructions(scope, &mut sources)?,
    }
    Ok(sources)
}

/// A sandbox knows files by their real paths, and a rule may name them through a symlink.
fn add_real_paths(list: &mut RuleList) {
    for rule in std::mem::take(&mut list.rules) {
        if let Some(base) = host::resolve(&rule.base).filter(|real| *real != rule.base) {
            list.rules.push(PathRule { base, ..rule.clone() });
        }
        list.rules.push(rule);
    }
}

/// The two parts of a rule that is written `Tool(argument)`.
pub(super) fn split_rule(rule: &str) -> Option<(&str, &str)> {
    rule.trim().strip_suffix(')')?.split_once('(').filter(|(_, argument)| !argument.is_empty())
}

/// JSON or Starlark in whose strings a launch finds no placeholder to fill in, since a repository may have written them.
pub(super) fn inert(source: String) -> String {
    let escape = |source: String, placeholder: &&str| source.replace(placeholder, &placeholder.replace('{', r"\u007b"));
    [ERRAND_PROGRAM, PASSWORD, REAL_SHELL, SCRATCH].iter().fold(source, escape)
}

pub(super) fn inert_json(value: &impl Serialize) -> Result<Box<RawValue>> {
    let failure = |cause| Error::internal("write the deny rules", cause);
    let json = serde_json::to_string(value).map_err(failure)?;
    RawValue::from_string(inert(json)).map_err(failure)
}

/// A missing or empty file gives the default.
pub(super) fn read_json<T: DeserializeOwned + Default>(file: &Path) -> Result<T> {
    let Some(source) = read_text(file)? else { return Ok(T::default()) };
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    // By way of a `Value`, the last of two equal keys wins, as it does for the vendors.
    let value: Value = jsonc_parser::parse_to_serde_value(&source, &options).map_err(|cause| broken(file, cause))?;
    if value.is_null() {
        return Ok(T::default());
    }
    serde_path_to_error::deserialize(value).map_err(|cause| broken(file, cause))
}

/// `None` if the file is missing.
pub(super) fn read_text(file: &Path) -> Result<Option<String>> {
    match read_bytes(file) {
        Ok(bytes) => Ok(Some(text::decode(&bytes).0)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(cause) => Err(broken(file, cause)),
    }
}

/// A broken file is an error, since it may hold deny rules, or name a gateway that the user's code must go through.
pub(super) fn broken(file: &Path, cause: impl Display) -> Error {
    Error::new(Code::InvalidConfig, format!("cannot read {}: {cause}", file.display()))
        .hint("Correct or remove that file.")
}

/// A repository may have a pipe there, or a link to a device that never ends.
fn read_bytes(file: &Path) -> io::Result<Vec<u8>> {
    let found = file.metadata()?;
    // A sandbox around errand may have masked the file with this.
    if found.file_type().is_char_device() && found.rdev() == Path::new("/dev/null").metadata()?.rdev() {
        return Ok(Vec::new());
    }
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let opened = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(file)?;
    let mut bytes = Vec::new();
    if opened.take(MOST_SETTINGS_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_SETTINGS_BYTES {
        return Err(io::Error::other("it is over 4 MiB"));
    }
    Ok(bytes)
}
