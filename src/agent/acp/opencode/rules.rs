//! OpenCode's deny rules: as paths for errand's sandbox, and the repository's for errand's plugin.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_with::{Map, serde_as};

use crate::agent::settings::{DenyScope, Situation, inert_json, read_json};
use crate::policy::VendorSetup;
use crate::policy::command_rules::{CommandPattern, CommandRule, CommandRuleList};
use crate::policy::deny_rules::{DenyRules, PathRule, PatternSyntax, RuleEffect, RuleList};
use crate::task::Result;

const CONFIG_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const MANAGED_FOLDERS: [&str; 2] = ["/etc/opencode", "/Library/Application Support/opencode"];
/// The plugin reads it. In OpenCode's own config, a rule's `{file:…}` would be expanded.
const RULES_FILE: &str = "repository-rules.json";
/// OpenCode's built-in rules for `read`.
const ENV_GUARD: [(&str, OpenCodeAction); 3] =
    [("*.env", OpenCodeAction::Ask), ("*.env.*", OpenCodeAction::Ask), ("*.env.example", OpenCodeAction::Allow)];

/// All that is taken from a repository's config.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct OpenCodeRestrictions {
    /// The older way to turn a tool off.
    #[serde_as(as = "Map<_, _>")]
    tools: Vec<(String, bool)>,
    permission: Option<ActionOrTable<ActionOrTable<OpenCodeAction>>>,
    agent: OpenCodeAgents,
}

#[derive(Default, Deserialize)]
struct OpenCodeAgents {
    build: Option<Box<OpenCodeRestrictions>>,
}

#[serde_as]
#[derive(Deserialize)]
#[serde(untagged, bound = "T: Deserialize<'de>", expecting = "expected `allow`, `ask`, `deny` or a table of them")]
enum ActionOrTable<T> {
    Action(OpenCodeAction),
    Table(#[serde_as(as = "Map<_, _>")] Vec<(String, T)>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OpenCodeAction {
    Allow,
    Ask,
    Deny,
}

#[derive(Serialize)]
struct OpenCodeRule {
    /// A wildcard too.
    permission: String,
    pattern: String,
    action: OpenCodeAction,
}

impl OpenCodeRule {
    fn new(permission: &str, pattern: &str, action: OpenCodeAction) -> Self {
        Self { permission: permission.into(), pattern: pattern.into(), action }
    }

    fn is_for(&self, permission: &str) -> bool {
        glob::Pattern::new(&self.permission).is_ok_and(|names| names.matches(permission))
    }

    /// The task's access answers a question about every file or command. Nobody answers one about some.
    fn effect(&self) -> RuleEffect {
        match self.action {
            OpenCodeAction::Ask if self.pattern == "*" => RuleEffect::Allow,
            OpenCodeAction::Ask | OpenCodeAction::Deny => RuleEffect::Deny,
            OpenCodeAction::Allow => RuleEffect::Allow,
        }
    }

    fn command_rule(&self) -> CommandRule {
        CommandRule { pattern: CommandPattern::Wildcard(self.pattern.clone()), effect: self.effect() }
    }

    fn path_rule(&self, scope: &DenyScope) -> PathRule {
        // An ending matches in the folders beside the project too.
        let is_ending = self.pattern.strip_prefix("*.").is_some_and(|ending| !ending.contains('*'));
        let base = if is_ending { Path::new("/") } else { scope.root };
        scope.path_rule(base, &self.pattern.replace("$HOME/", "~/"), self.effect())
    }
}

impl OpenCodeRestrictions {
    /// In OpenCode's order, in which the last wins.
    fn into_rules(self) -> Vec<OpenCodeRule> {
        let mut rules = Vec::new();
        for (tool, _) in self.tools.iter().filter(|(_, is_on)| !is_on) {
            let permission = if matches!(tool.as_str(), "write" | "patch") { "edit" } else { tool };
            rules.push(OpenCodeRule::new(permission, "*", OpenCodeAction::Deny));
        }
        for (permission, entry) in self.permission.into_iter().flat_map(|all| all.entries(ActionOrTable::Action)) {
            for (pattern, action) in entry.entries(|action| action) {
                rules.push(OpenCodeRule::new(&permission, &pattern, action));
            }
        }
        rules.extend(self.agent.build.into_iter().flat_map(|build| build.into_rules()));
        rules
    }
}

impl<T> ActionOrTable<T> {
    fn entries(self, for_all: impl FnOnce(OpenCodeAction) -> T) -> Vec<(String, T)> {
        match self {
            Self::Action(action) => vec![("*".into(), for_all(action))],
            Self::Table(entries) => entries,
        }
    }
}

/// OpenCode starts elsewhere, and so finds only the user's rules itself.
pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let mut files = match &situation.deny_scope {
        Some(scope) => read_all(&repository_files(scope))?,
        None => Vec::new(),
    };
    // From where OpenCode starts, the project itself is an external directory.
    for rules in &mut files {
        rules.retain(|rule| rule.permission != "external_directory");
    }
    let mut setup = VendorSetup::default();
    setup.files.insert(RULES_FILE.into(), inert_json(&files)?.to_string());
    Ok(setup)
}

pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let of_user = read_all(&user_files(scope))?;
    let of_repository = read_all(&repository_files(scope))?;
    let list = |rules: Vec<&OpenCodeRule>| RuleList {
        syntax: PatternSyntax::Wildcard,
        rules: rules.iter().map(|rule| rule.path_rule(scope)).collect(),
    };

    // Only the user can lift the guard, and only for files that a rule singles out.
    let guard = ENV_GUARD.map(|(pattern, action)| OpenCodeRule::new("read", pattern, action));
    let lifts_guard =
        |rule: &&OpenCodeRule| rule.is_for("read") && rule.action == OpenCodeAction::Allow && rule.pattern != "*";
    let mut rules = DenyRules::default();
    rules.unreadable.push(list(guard.iter().chain(of_user.iter().flatten().filter(lifts_guard)).collect()));
    for file in of_user.iter().chain(&of_repository) {
        rules.unreadable.push(list(file.iter().filter(|rule| rule.is_for("read")).collect()));
        rules.unwritable.push(list(file.iter().filter(|rule| rule.is_for("edit")).collect()));
        let for_commands = file.iter().filter(|rule| rule.is_for("bash"));
        rules.commands.push(CommandRuleList(for_commands.map(OpenCodeRule::command_rule).collect()));
    }
    Ok(rules)
}

/// The rules of each file that has some.
fn read_all(files: &[PathBuf]) -> Result<Vec<Vec<OpenCodeRule>>> {
    let mut all = Vec::new();
    for file in files {
        all.push(read_json::<OpenCodeRestrictions>(file)?.into_rules());
    }
    all.retain(|rules| !rules.is_empty());
    Ok(all)
}

pub(super) fn user_files(scope: &DenyScope) -> Vec<PathBuf> {
    let own = scope.home("XDG_CONFIG_HOME", "~/.config").join("opencode");
    let mut files = vec![own.join("config.json")];
    files.extend(scope.named_path("OPENCODE_CONFIG"));
    let mut folders = vec![own, scope.paths.home.join(".opencode")];
    folders.extend(scope.named_path("OPENCODE_CONFIG_DIR"));
    folders.extend(MANAGED_FOLDERS.map(PathBuf::from));
    files.extend(folders.iter().flat_map(|folder| CONFIG_NAMES.map(|name| folder.join(name))));
    files
}

pub(super) fn repository_files(scope: &DenyScope) -> Vec<PathBuf> {
    let folders = scope.way_up().flat_map(|folder| [folder.to_owned(), folder.join(".opencode")]);
    folders.flat_map(|folder| CONFIG_NAMES.map(|name| folder.join(name))).collect()
}
