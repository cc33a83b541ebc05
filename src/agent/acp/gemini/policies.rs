//! Gemini CLI's policies as errand's deny rules. It holds only its own tools to them, and so neither errand's shell
//! tool nor what a command reads. It starts in an empty folder, and so loads nothing of a repository's.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{OneOrMany, serde_as};

use crate::agent::settings::{DenyScope, Situation, broken, read_json, read_text, split_rule};
use crate::config::{Paths, Provider};
use crate::host::{self, Environment};
use crate::policy::call_pattern::CallPattern;
use crate::policy::command_rules::{CommandPattern, CommandRule, CommandRuleList};
use crate::policy::deny_rules::{DenyRules, PathRule, PatternSyntax, RuleEffect, RuleList};
use crate::task::Result;

const MANAGED_FOLDERS: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];
pub(super) const SHELL_TOOLS: &[&str] = &["run_shell_command", "ShellTool", "Shell", "Bash"];
const READING_TOOLS: &[&str] = &["read_file"];
const EDITING_TOOLS: [&[&str]; 2] = [&["write_file"], &["replace"]];
/// Each tool but the shell that a task may have, by the model's name for it and then by its others.
const OTHER_TOOLS: [&[&str]; 7] = [
    &["read_file", "ReadFileTool"],
    &["list_directory", "LSTool"],
    &["glob", "GlobTool"],
    &["grep_search", "search_file_content", "GrepTool", "RipGrepTool"],
    &["write_file", "WriteFileTool"],
    &["replace", "EditTool"],
    &["google_web_search", "WebSearchTool"],
];
/// Where Gemini CLI ranks the setting `tools.core` among the user's policies.
const CORE_TOOLS_PRIORITY: i64 = 250;

#[derive(Default, Deserialize)]
#[serde(default)]
struct GeminiPolicyFile {
    rule: Vec<GeminiPolicy>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiPolicy {
    #[serde_as(as = "OneOrMany<_>")]
    tool_name: Vec<String>,
    /// With any of these three, it is not about the main agent's own tools.
    mcp_name: Option<IgnoredAny>,
    subagent: Option<IgnoredAny>,
    tool_annotations: Option<IgnoredAny>,
    #[serde_as(as = "OneOrMany<_>")]
    command_prefix: Vec<String>,
    command_regex: Option<String>,
    /// A [`CallPattern`].
    args_pattern: Option<String>,
    /// With none, it holds in every mode.
    modes: Vec<String>,
    decision: GeminiDecision,
    priority: i64,
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
enum GeminiDecision {
    Allow,
    #[default]
    AskUser,
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiRestrictions {
    tools: GeminiToolSettings,
    /// They replace the user's folder of policies.
    policy_paths: Vec<String>,
    admin_policy_paths: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GeminiToolSettings {
    exclude: Vec<String>,
    /// If it is set, all else is denied.
    core: Option<Vec<String>>,
}

/// The settings of the administrator and of the user, together.
struct OwnSettings {
    tools: GeminiToolSettings,
    /// Files and folders, which may be relative.
    users_policies: Vec<PathBuf>,
    admins_policies: Vec<PathBuf>,
}

impl OwnSettings {
    fn read(provider: &Provider, ambient: &Environment, paths: &Paths) -> Result<Self> {
        let own = super::own_folder(provider, ambient, paths);
        let managed = MANAGED_FOLDERS.map(PathBuf::from);
        let mut all = Self {
            tools: GeminiToolSettings::default(),
            users_policies: Vec::new(),
            admins_policies: managed.iter().map(|folder| folder.join("policies")).collect(),
        };
        for folder in managed.iter().chain([&own]) {
            let settings: GeminiRestrictions = read_json(&folder.join("settings.json"))?;
            all.tools.exclude.extend(settings.tools.exclude);
            all.tools.core = all.tools.core.or(settings.tools.core);
            all.users_policies.extend(settings.policy_paths.iter().map(|path| paths.expand(path)));
            all.admins_policies.extend(settings.admin_policy_paths.iter().map(|path| paths.expand(path)));
        }
        if all.users_policies.is_empty() {
            all.users_policies.push(own.join("policies"));
        }
        Ok(all)
    }
}

/// What a repository's files say. Each list of policies stands alone, so that it can only take away.
#[derive(Default)]
struct RepositoryRestrictions {
    exclusions: Vec<String>,
    policies: Vec<Vec<GeminiPolicy>>,
}

impl RepositoryRestrictions {
    /// A relative path in the user's own settings also names files of the repository.
    fn read(scope: &DenyScope, own: &OwnSettings) -> Result<Self> {
        let mut all = Self::default();
        for folder in scope.folders() {
            let settings: GeminiRestrictions = read_json(&folder.join(".gemini/settings.json"))?;
            let named = settings.policy_paths.iter().chain(&settings.admin_policy_paths);
            let mut policies = read_policies(named.map(|path| folder.join(scope.paths.expand(path))))?;
            policies.extend(settings.tools.core.iter().flat_map(|tools| core_commands(tools)));
            all.policies.push(policies);
            for places in [&own.users_policies, &own.admins_policies] {
                let relative = places.iter().filter(|place| place.is_relative());
                all.policies.push(read_policies(relative.map(|place| folder.join(place)))?);
            }
            all.exclusions.extend(settings.tools.exclude);
            all.exclusions.extend(settings.tools.core.iter().flat_map(|core| unlisted_tools(&OTHER_TOOLS, core)));
        }
        all.policies.retain(|policies| !policies.is_empty());
        Ok(all)
    }
}

pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let settings = OwnSettings::read(scope.provider, scope.ambient, scope.paths)?;
    let repository = RepositoryRestrictions::read(scope, &settings)?;
    let mut rules = DenyRules::default();
    rules.commands.push(excluded_commands(&[settings.tools.exclude, repository.exclusions].concat()));

    let mut users = read_policies(absolute(&settings.users_policies))?;
    users.extend(settings.tools.core.iter().flat_map(|tools| core_commands(tools)));
    let admins = read_policies(absolute(&settings.admins_policies))?;
    for mut policies in [users, admins].into_iter().chain(repository.policies) {
        policies.sort_by_key(GeminiPolicy::rank);
        let about = |tools: &'static [&str]| policies.iter().filter(move |policy| policy.is_about(tools));
        let files = |tools| RuleList {
            syntax: PatternSyntax::Call,
            rules: about(tools).flat_map(|policy| policy.path_rules(scope)).collect(),
        };
        rules.unreadable.push(files(READING_TOOLS));
        rules.unwritable.extend(EDITING_TOOLS.map(files));
        rules.commands.push(CommandRuleList(about(SHELL_TOOLS).flat_map(GeminiPolicy::command_rules).collect()));
    }
    Ok(rules)
}

/// Gemini CLI passes over a policy that its sandbox does not show.
pub(super) fn policy_files(situation: &Situation) -> Result<Vec<PathBuf>> {
    let settings = OwnSettings::read(situation.provider, situation.ambient, situation.paths)?;
    let places = absolute(&settings.users_policies).chain(absolute(&settings.admins_policies));
    Ok(places.flat_map(|place| files_at(&place)).collect())
}

fn absolute(places: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    places.iter().filter(|place| place.is_absolute()).cloned()
}

/// The tools that a repository takes away, which the plugin keeps from the model.
pub(super) fn withheld_tools(scope: &DenyScope) -> Result<Vec<String>> {
    let settings = OwnSettings::read(scope.provider, scope.ambient, scope.paths)?;
    let RepositoryRestrictions { mut exclusions, policies } = RepositoryRestrictions::read(scope, &settings)?;
    for names in OTHER_TOOLS {
        let turns_off = |policies: &Vec<GeminiPolicy>| {
            let for_every_call = policies.iter().filter(|policy| policy.is_about(names) && policy.is_unconditional());
            for_every_call.max_by_key(|policy| policy.rank()).is_some_and(|top| top.decision == GeminiDecision::Deny)
        };
        if policies.iter().any(turns_off) {
            exclusions.push(names[0].to_owned());
        }
    }
    Ok(exclusions)
}

/// The model's name for each of these tools that `tools.core` leaves out.
pub(super) fn unlisted_tools(tools: &[&[&str]], core: &[String]) -> Vec<String> {
    let listed: Vec<&str> = core.iter().map(|entry| tool_and_argument(entry).0).collect();
    let unlisted = tools.iter().filter(|names| !names.iter().any(|name| listed.contains(name)));
    unlisted.map(|names| names[0].to_owned()).collect()
}

/// A tool's name by itself has the argument `*`.
fn tool_and_argument(entry: &str) -> (&str, &str) {
    let (tool, argument) = split_rule(entry).unwrap_or((entry, "*"));
    (tool.trim(), argument)
}

/// `Shell` forbids every command, and `Shell(git push)` those that start so. Qwen Code also takes wildcards.
pub(super) fn excluded_commands(exclusions: &[String]) -> CommandRuleList {
    let rule = |start: &str| {
        let start = start.trim_end_matches(":*");
        let pattern = if start.contains('*') { start.to_owned() } else { format!("{start} *") };
        CommandRule { pattern: CommandPattern::Wildcard(pattern), effect: RuleEffect::Deny }
    };
    CommandRuleList(exclusions.iter().filter_map(|exclusion| command_start(exclusion)).map(rule).collect())
}

/// The `git push` of `Shell(git push)`, and `*` for `Shell`. Another tool has none.
fn command_start(entry: &str) -> Option<&str> {
    let (tool, start) = tool_and_argument(entry);
    SHELL_TOOLS.contains(&tool).then_some(start)
}

/// What `tools.core` comes to for commands.
fn core_commands(tools: &[String]) -> Vec<GeminiPolicy> {
    let policy = |start: &str, decision, priority| GeminiPolicy {
        command_prefix: if start == "*" { Vec::new() } else { vec![start.to_owned()] },
        tool_name: vec![SHELL_TOOLS[0].to_owned()],
        decision,
        priority,
        ..GeminiPolicy::default()
    };
    let starts = tools.iter().filter_map(|tool| command_start(tool));
    let allowed = starts.map(|start| policy(start, GeminiDecision::Allow, CORE_TOOLS_PRIORITY));
    allowed.chain([policy("*", GeminiDecision::Deny, CORE_TOOLS_PRIORITY - 10)]).collect()
}

fn files_at(place: &Path) -> Vec<PathBuf> {
    if place.is_file() && place.extension().is_some_and(|ending| ending == "toml") {
        return vec![place.to_owned()];
    }
    let mut files: Vec<PathBuf> = host::matching(place, "*.toml").filter(|file| file.is_file()).collect();
    files.sort();
    files
}

fn read_policies(places: impl Iterator<Item = PathBuf>) -> Result<Vec<GeminiPolicy>> {
    let mut policies = Vec::new();
    for file in places.flat_map(|place| files_at(&place)) {
        policies.extend(read_policy_file(&file)?);
    }
    Ok(policies)
}

fn read_policy_file(file: &Path) -> Result<Vec<GeminiPolicy>> {
    let source = read_text(file)?.unwrap_or_default();
    let parsed: GeminiPolicyFile = toml_edit::de::from_str(&source).map_err(|cause| broken(file, cause.message()))?;
    let mut patterns = parsed.rule.iter().flat_map(|policy| policy.args_pattern.iter().chain(&policy.command_regex));
    match patterns.find(|pattern| CallPattern::new(pattern).is_err()) {
        Some(pattern) => Err(broken(file, format!("errand cannot apply the pattern `{pattern}`"))),
        None => Ok(parsed.rule),
    }
}

impl GeminiPolicy {
    /// Of the policies that match a call, the highest decides.
    fn rank(&self) -> (i64, GeminiDecision) {
        (self.priority, self.decision)
    }

    fn is_unconditional(&self) -> bool {
        self.command_prefix.is_empty() && self.command_regex.is_none() && self.args_pattern.is_none()
    }

    fn is_about(&self, tools: &[&str]) -> bool {
        let is_named = |name: &String| name == "*" || tools.contains(&name.as_str());
        let is_in_force = self.modes.is_empty() || self.modes.iter().any(|mode| mode == "default");
        let is_for_others = self.mcp_name.is_some() || self.subagent.is_some() || self.tool_annotations.is_some();
        is_in_force && !is_for_others && (self.tool_name.is_empty() || self.tool_name.iter().any(is_named))
    }

    fn command_rules(&self) -> Vec<CommandRule> {
        let patterns = match (&self.command_prefix[..], &self.command_regex, &self.args_pattern) {
            ([], Some(regex), _) => vec![CommandPattern::Call(format!(r#"\x00"command":"(?:{regex})"#))],
            ([], None, Some(regex)) => vec![CommandPattern::Call(regex.clone())],
            ([], None, None) => vec![CommandPattern::Wildcard("*".into())],
            (starts, ..) => {
                starts.iter().map(|start| CommandPattern::Wildcard(format!("{} *", start.trim_end()))).collect()
            }
        };
        let effect = match self.decision {
            GeminiDecision::Allow => RuleEffect::Allow,
            // errand answers for the whole tool, and nobody is there to answer a question about some of its uses.
            GeminiDecision::AskUser if self.is_unconditional() => RuleEffect::Allow,
            GeminiDecision::AskUser | GeminiDecision::Deny => RuleEffect::Deny,
        };
        patterns.into_iter().map(|pattern| CommandRule { pattern, effect }).collect()
    }

    fn path_rules(&self, scope: &DenyScope) -> Vec<PathRule> {
        if !self.command_prefix.is_empty() || self.command_regex.is_some() {
            return Vec::new();
        }
        // Nobody is there to answer a question about a file.
        let effect = if self.decision == GeminiDecision::Allow { RuleEffect::Allow } else { RuleEffect::Deny };
        let pattern = match (&self.args_pattern, effect) {
            (Some(pattern), _) => pattern.as_str(),
            (None, RuleEffect::Allow) => "",
            // It turns a tool off, and names no file.
            (None, RuleEffect::Deny) => return Vec::new(),
        };
        let bases = scope.folders().into_iter().map(Path::to_owned).chain(absolute_start(pattern));
        bases.map(|base| PathRule { base, pattern: pattern.to_owned(), effect }).collect()
    }
}

/// The path that a pattern spells out before its first special sign. Outside the project, nothing else is hidden.
fn absolute_start(pattern: &str) -> Option<PathBuf> {
    let anchored = pattern.split_once(r#""file_path":""#).map(|(_, value)| value);
    let mut start = String::new();
    let mut signs = anchored.unwrap_or(pattern).chars().peekable();
    while let Some(sign) = signs.next_if(|sign| !".[(){|*+?^$\"".contains(*sign)) {
        let literal = if sign == '\\' { signs.next_if(char::is_ascii_punctuation) } else { Some(sign) };
        let Some(literal) = literal else { break };
        start.push(literal);
    }
    let start = PathBuf::from(start);
    // By itself, `/lib/` means a folder of that name, and not the system's.
    let least_names = if anchored.is_some() { 1 } else { 2 };
    (start.is_absolute() && start.iter().count() > least_names).then_some(start)
}
