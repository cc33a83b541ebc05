//! What errand takes from Qwen Code's settings. Its safe mode drops their deny rules with all the rest.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::RULES_FILE;
use super::instructions::add_file_names;
use super::policies::{SHELL_TOOLS, excluded_commands, unlisted_tools};
use crate::agent::settings::{DenyScope, Situation, inert_json, read_json, split_rule};
use crate::config::InstructionSources;
use crate::policy::deny_rules::{DenyRules, PathRule, PatternSyntax, RuleEffect, RuleList};
use crate::policy::{SCRATCH, VendorSetup};
use crate::task::{Code, Error, Purpose, Result};

const MANAGED_FOLDERS: [&str; 2] = ["/etc/qwen-code", "/Library/Application Support/QwenCode"];
const READING_TOOLS: &[&str] = &["read_file", "Read", "ReadFile", "ReadFileTool"];
const EDITING_TOOLS: &[&str] = &["Edit", "EditTool", "edit", "Write", "WriteFile", "WriteFileTool", "write_file"];
/// Each tool that a task may have, by the model's name for it and then by its others.
const TOOLS: [&[&str]; 6] = [
    READING_TOOLS,
    &["glob", "Glob", "GlobTool", "FindFiles"],
    &["grep_search", "Grep", "GrepTool", "search_file_content", "SearchFiles"],
    &["write_file", "Write", "WriteFile", "WriteFileTool"],
    &["edit", "Edit", "EditTool"],
    SHELL_TOOLS,
];

/// All that is taken from a repository's settings, but for the names of instruction files.
#[derive(Default, Deserialize)]
#[serde(default)]
struct QwenRestrictions {
    permissions: QwenPermissions,
    tools: QwenToolSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QwenPermissions {
    deny: Vec<String>,
    ask: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QwenToolSettings {
    exclude: Vec<String>,
    disabled: Vec<String>,
    /// Unless it is empty, the model has no other tool.
    core: Vec<String>,
}

/// What all the settings together take away.
#[derive(Default)]
struct QwenDenials {
    rules: Vec<String>,
    /// Not among the rules, since one for `edit` also denies each command that writes.
    unlisted_tools: Vec<String>,
}

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let mut setup = VendorSetup::default();
    if *situation.purpose == Purpose::OneShot {
        // Its session and logs then end with the task. Commands cannot reach this folder.
        setup.env.insert("QWEN_RUNTIME_DIR".into(), format!("{SCRATCH}/empty/.session"));
    }
    // It would leave a mark in its folder for the logs of each directory in which it has started.
    let home = situation.home("QWEN_HOME", "~/.qwen");
    setup.args.push(format!("--openai-logging-dir={}", home.join("logs/openai").display()));
    let QwenDenials { rules, unlisted_tools } = match &situation.deny_scope {
        Some(scope) => denials(scope)?,
        None => denials_in(own_files(&home))?,
    };
    // The rules about paths are errand's to enforce.
    let is_about_paths = |rule: &&String| path_in(rule, READING_TOOLS).or(path_in(rule, EDITING_TOOLS)).is_some();
    let others: Vec<&String> = rules.iter().filter(|rule| !is_about_paths(rule)).collect();
    // Its flag `--exclude-tools` would split a rule at each comma.
    setup.files.insert(RULES_FILE.into(), inert_json(&others)?.to_string());
    if !unlisted_tools.is_empty() {
        setup.env.insert("ERRAND_UNLISTED_TOOLS".into(), unlisted_tools.join(" "));
    }
    if let Some(directory) = situation.task_directory {
        setup.env.insert("ERRAND_DIRECTORY".into(), directory.to_string_lossy().into_owned());
    }
    Ok(setup)
}

pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let QwenDenials { rules: denials, unlisted_tools } = denials(scope)?;
    denials.iter().try_for_each(|rule| check_pattern(rule))?;
    let list = |tools: &[&str]| {
        let paths = denials.iter().filter_map(|rule| path_in(rule, tools));
        let rules = paths.flat_map(|path| path_rules(scope, path)).collect();
        vec![RuleList { syntax: PatternSyntax::GlobWithChoices, rules }]
    };
    let commands = vec![excluded_commands(&denials), excluded_commands(&unlisted_tools)];
    Ok(DenyRules { unreadable: list(READING_TOOLS), unwritable: list(EDITING_TOOLS), commands })
}

pub fn adjust_instructions(scope: &DenyScope, sources: &mut InstructionSources) -> Result<()> {
    add_file_names(scope, &scope.home("QWEN_HOME", "~/.qwen"), ".qwen", sources)
}

fn own_files(home: &Path) -> Vec<PathBuf> {
    let managed = MANAGED_FOLDERS.iter().map(Path::new);
    let defaults = managed.clone().map(|folder| folder.join("system-defaults.json"));
    managed.chain([home]).map(|folder| folder.join("settings.json")).chain(defaults).collect()
}

fn denials(scope: &DenyScope) -> Result<QwenDenials> {
    let mut files = own_files(&scope.home("QWEN_HOME", "~/.qwen"));
    files.extend(scope.folders().iter().map(|folder| folder.join(".qwen/settings.json")));
    denials_in(files)
}

fn denials_in(files: Vec<PathBuf>) -> Result<QwenDenials> {
    let mut all = QwenDenials::default();
    for file in files {
        let QwenRestrictions { permissions, tools } = read_json(&file)?;
        all.rules.extend([permissions.deny, tools.exclude, tools.disabled].concat());
        // Nobody is there to answer a question about some of a tool's uses. errand answers for a whole tool.
        all.rules.extend(permissions.ask.into_iter().filter(|rule| rule.contains('(')));
        if !tools.core.is_empty() {
            all.unlisted_tools.extend(unlisted_tools(&TOOLS, &tools.core));
        }
    }
    Ok(all)
}

/// The path in `Tool(path)`, if it is one of these tools.
fn path_in<'r>(rule: &'r str, tools: &[&str]) -> Option<&'r str> {
    let (tool, path) = split_rule(rule)?;
    tools.contains(&tool.trim()).then_some(path)
}

/// Qwen Code's patterns also have groups and ranges, which errand would take for plain text.
fn check_pattern(rule: &str) -> Result<()> {
    let Some(path) = path_in(rule, READING_TOOLS).or(path_in(rule, EDITING_TOOLS)) else { return Ok(()) };
    let has_group = ["|", "@(", "!(", "+(", "*(", "?("].iter().any(|sign| path.contains(sign));
    let has_range = path.split('{').skip(1).any(|rest| rest.split('}').next().is_some_and(|list| list.contains("..")));
    if has_group || has_range {
        return Err(Error::new(Code::InvalidConfig, format!("errand cannot apply Qwen Code's rule `{rule}`"))
            .hint("Write it with `*`, `**`, `?`, `[…]` and `{a,b}` only, or as several rules."));
    }
    Ok(())
}

/// Two slashes start an absolute path, and one starts at the project, like none.
fn path_rules(scope: &DenyScope, path: &str) -> Vec<PathRule> {
    let (bases, pattern) = match (path.strip_prefix("//"), path.strip_prefix("~/")) {
        (Some(rest), _) => (vec![Path::new("/")], rest),
        (_, Some(rest)) => (vec![scope.paths.home.as_path()], rest),
        _ => (scope.folders(), path),
    };
    bases.into_iter().map(|base| PathRule::with_choices(base, pattern, RuleEffect::Deny)).collect()
}
