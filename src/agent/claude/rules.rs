//! Claude Code's deny rules: as paths for errand's sandbox, and as a list for Claude Code itself.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agent::settings::{DenyScope, Situation, read_json, split_rule};
use crate::host;
use crate::policy::command_rules::{CommandPattern, CommandRule, CommandRuleList};
use crate::policy::deny_rules::{DenyRules, PathRule, PatternSyntax, RuleEffect, RuleList};
use crate::task::Result;

const MANAGED_FOLDERS: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

/// All that is taken from a repository's settings.
#[derive(Default, Deserialize)]
struct ClaudeRestrictions {
    permissions: Option<SavedPermissions>,
    sandbox: Option<ClaudeSandbox>,
}

#[derive(Default, Deserialize)]
struct SavedPermissions {
    deny: Option<Vec<String>>,
    ask: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ClaudeSandbox {
    filesystem: Option<ClaudeSandboxPaths>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaudeSandboxPaths {
    deny_read: Option<Vec<String>>,
    allow_read: Option<Vec<String>>,
    deny_write: Option<Vec<String>>,
}

struct ClaudeRuleFile {
    /// Where a rule's path with one leading slash starts.
    anchor: PathBuf,
    ask: Vec<String>,
    deny: Vec<String>,
    sandbox: ClaudeSandboxPaths,
}

impl ClaudeRuleFile {
    fn read(file: &Path, anchor: &Path) -> Result<Self> {
        let saved: ClaudeRestrictions = read_json(file)?;
        let permissions = saved.permissions.unwrap_or_default();
        Ok(Self {
            anchor: anchor.to_owned(),
            ask: permissions.ask.unwrap_or_default(),
            deny: permissions.deny.unwrap_or_default(),
            sandbox: saved.sandbox.and_then(|sandbox| sandbox.filesystem).unwrap_or_default(),
        })
    }

    /// For a path that is not relative: where it starts, and the rest of it.
    fn anchored<'p>(&self, path: &'p str, home: &Path) -> Option<(PathBuf, &'p str)> {
        let starts = [("//", Path::new("/")), ("~/", home), ("/", &self.anchor)];
        starts.into_iter().find_map(|(start, base)| Some((base.to_owned(), path.strip_prefix(start)?)))
    }

    fn path_rules(&self, rules: &[String], tool: &str, scope: &DenyScope) -> RuleList {
        let mut found = Vec::new();
        for (_, path) in rules.iter().filter_map(|rule| split_rule(rule)).filter(|(named, _)| *named == tool) {
            let effect = if path.starts_with('!') { RuleEffect::Allow } else { RuleEffect::Deny };
            let path = path.strip_prefix('!').unwrap_or(path);
            match self.anchored(path, &scope.paths.home) {
                Some((base, pattern)) => found.push(PathRule::new(&base, pattern, effect)),
                None => found.extend(scope.folders().iter().map(|base| PathRule::new(base, &relative(path), effect))),
            }
        }
        RuleList { syntax: PatternSyntax::GlobIgnoringCase, rules: found }
    }

    /// In the sandbox's lists, one slash starts an absolute path.
    fn sandbox_rules(&self, paths: Option<&Vec<String>>, effect: RuleEffect, scope: &DenyScope) -> Vec<PathRule> {
        let rule = |path: &String| scope.path_rule(&self.anchor, path, effect);
        // A folder around the project is closed so that only the project shows, as in errand's sandbox anyway.
        let is_around = |rule: &PathRule| matches!(&*rule.pattern, "" | "**") && scope.root.starts_with(&rule.base);
        paths.into_iter().flatten().map(rule).filter(|rule| !is_around(rule)).collect()
    }
}

pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let mut files = managed_files(scope)?;
    files.push(user_file(&scope.home("CLAUDE_CONFIG_DIR", "~/.claude"))?);
    files.extend(repository_files(scope)?);

    let mut rules = DenyRules::default();
    for file in files {
        // Nobody is there to ask, so a rule that asks must deny.
        for list in [&file.deny, &file.ask] {
            rules.unreadable.push(file.path_rules(list, "Read", scope));
            rules.unwritable.push(file.path_rules(list, "Edit", scope));
            rules.commands.push(CommandRuleList(list.iter().filter_map(|rule| command_rule(rule)).collect()));
        }
        let ClaudeSandboxPaths { deny_read, allow_read, deny_write } = &file.sandbox;
        let mut unreadable = file.sandbox_rules(deny_read.as_ref(), RuleEffect::Deny, scope);
        unreadable.extend(file.sandbox_rules(allow_read.as_ref(), RuleEffect::Allow, scope));
        // The narrower path wins.
        unreadable.sort_by_key(|rule| (!rule.pattern.is_empty(), rule.base.iter().count()));
        rules.unreadable.push(RuleList { syntax: PatternSyntax::Glob, rules: unreadable });
        let unwritable = file.sandbox_rules(deny_write.as_ref(), RuleEffect::Deny, scope);
        rules.unwritable.push(RuleList { syntax: PatternSyntax::Glob, rules: unwritable });
    }
    Ok(rules)
}

/// `Bash(git push:*)` is the older spelling of `Bash(git push *)`.
fn command_rule(rule: &str) -> Option<CommandRule> {
    let pattern = match split_rule(rule) {
        Some(("Bash", pattern)) => pattern.strip_suffix(":*").map_or(pattern.into(), |start| format!("{start} *")),
        None if rule.trim() == "Bash" => "*".into(),
        _ => return None,
    };
    Some(CommandRule { pattern: CommandPattern::Wildcard(pattern), effect: RuleEffect::Deny })
}

/// For `permissions.deny` in `--settings`. Claude Code reads the managed rules itself.
pub(super) fn denied(situation: &Situation, home: &Path) -> Result<Vec<String>> {
    let mut denied = spelled_out(&user_file(home)?, situation);
    let Some(scope) = &situation.deny_scope else { return Ok(denied) };
    let ruled_by_user: Vec<String> = denied.iter().filter_map(|rule| Some(split_rule(rule)?.0.to_owned())).collect();
    // They all make one list, where an exception of the repository's would undo a rule of the user's.
    let could_undo = |rule: &String| {
        split_rule(rule)
            .is_some_and(|(tool, path)| is_exception(path) && ruled_by_user.iter().any(|known| known == tool))
    };
    for file in repository_files(scope)? {
        denied.extend(spelled_out(&file, situation).into_iter().filter(|rule| !could_undo(rule)));
    }
    Ok(denied)
}

fn is_exception(path: &str) -> bool {
    path.trim_start_matches(['.', '/', '~', ' ']).starts_with('!')
}

/// Each rule, then its absolute forms: it no longer stands in its own file, and a copy lies at another path.
fn spelled_out(file: &ClaudeRuleFile, situation: &Situation) -> Vec<String> {
    let mut spelled = Vec::new();
    for rule in file.deny.iter().chain(&file.ask) {
        spelled.push(rule.clone());
        let Some((tool @ ("Read" | "Edit"), path)) = split_rule(rule) else { continue };
        let Some((base, pattern)) = file.anchored(path, &situation.paths.home) else { continue };
        let absolute = base.join(pattern);
        if base == file.anchor {
            spelled.push(format!("{tool}(/{})", absolute.display()));
        }
        if let Some(copy) = situation.workspace
            && copy.copied_from().is_some_and(|origin| absolute.starts_with(origin))
        {
            spelled.push(format!("{tool}(/{})", copy.counterpart(Some(&absolute)).display()));
        }
    }
    spelled
}

fn user_file(home: &Path) -> Result<ClaudeRuleFile> {
    ClaudeRuleFile::read(&home.join("settings.json"), home)
}

fn managed_files(scope: &DenyScope) -> Result<Vec<ClaudeRuleFile>> {
    let mut files = Vec::new();
    for folder in MANAGED_FOLDERS.map(Path::new) {
        files.push(folder.join("managed-settings.json"));
        files.extend(host::matching(folder, "managed-settings.d/[!.]*.json"));
    }
    files.iter().map(|file| ClaudeRuleFile::read(file, scope.directory)).collect()
}

/// A task in a subdirectory sees the whole project, so the rules at its top count too.
fn repository_files(scope: &DenyScope) -> Result<Vec<ClaudeRuleFile>> {
    let mut files = Vec::new();
    for folder in scope.folders() {
        for name in ["settings.json", "settings.local.json"] {
            files.push(ClaudeRuleFile::read(&folder.join(".claude").join(name), folder)?);
        }
    }
    // Claude Code reads this file from the top, and starts its paths where it runs.
    if scope.root != scope.directory {
        files.push(ClaudeRuleFile::read(&scope.root.join(".claude/settings.local.json"), scope.directory)?);
    }
    Ok(files)
}

/// One name matches at any depth, with or without `./` before it and `/**` after it.
fn relative(path: &str) -> String {
    let path = path.strip_prefix("./").unwrap_or(path);
    let is_one_name = !path.trim_end_matches("/**").trim_end_matches('/').contains('/');
    if is_one_name { format!("**/{path}") } else { path.to_owned() }
}
