//! Gemini CLI's policies as errand's deny rules. It holds only its own tools to them, and so neither errand's shell
//! tool nor what a command reads.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{OneOrMany, serde_as};

use crate::agent::settings::{DenyScope, Situation, read_json, read_text};
use crate::config::Paths;
use crate::host;
use crate::policy::call_pattern::CallPattern;
use crate::policy::command_rules::{CommandPattern, CommandRule, CommandRuleList};
use crate::policy::deny_rules::{DenyRules, PathRule, PatternSyntax, RuleEffect, RuleList};
use crate::task::{Code, Error, Result, text};

const MANAGED_FOLDERS: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];
const SHELL_TOOLS: &[&str] = &["run_shell_command", "ShellTool", "Shell", "Bash"];
const READING_TOOLS: &[&str] = &["read_file"];
const EDITING_TOOLS: [&[&str]; 2] = [&["write_file"], &["replace"]];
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
    /// `home` is the folder around `.gemini`.
    fn read(home: &Path, paths: &Paths) -> Result<Self> {
        let own = home.join(".gemini");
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

pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let settings = OwnSettings::read(&scope.home("GEMINI_CLI_HOME", "~"), scope.paths)?;
    let mut rules = DenyRules::default();
    rules.commands.push(excluded_commands(&[settings.tools.exclude, repositorys_exclusions(scope)?].concat()));

    let mut users = read_policies(&settings.users_policies, scope.directory)?;
    users.extend(settings.tools.core.iter().flat_map(|tools| core_commands(tools)));
    for mut policies in [users, read_policies(&settings.admins_policies, scope.directory)?] {
        policies.sort_by_key(|policy| (policy.priority, policy.decision));
        let about = |tools: &'static [&str]| policies.iter().filter(move |policy| policy.is_about(tools));
        let files = |tools| RuleList {
            syntax: PatternSyntax::Call,
            rules: about(tools).flat_map(|policy| policy.path_rules(scope.directory)).collect(),
        };
        rules.unreadable.push(files(READING_TOOLS));
        rules.unwritable.extend(EDITING_TOOLS.map(files));
        rules.commands.push(CommandRuleList(about(SHELL_TOOLS).flat_map(GeminiPolicy::command_rules).collect()));
    }
    Ok(rules)
}

/// Gemini CLI passes over a policy that its sandbox does not show.
pub(super) fn policy_files(situation: &Situation) -> Result<Vec<PathBuf>> {
    let settings = OwnSettings::read(&situation.home("GEMINI_CLI_HOME", "~"), situation.paths)?;
    let places = settings.users_policies.iter().chain(&settings.admins_policies);
    Ok(places.filter(|place| place.is_absolute()).flat_map(|place| files_at(place)).collect())
}

/// Gemini CLI does not read the settings of a folder that it does not trust.
pub(super) fn repositorys_exclusions(scope: &DenyScope) -> Result<Vec<String>> {
    let mut exclusions = Vec::new();
    for folder in scope.folders() {
        let settings: GeminiRestrictions = read_json(&folder.join(".gemini/settings.json"))?;
        exclusions.extend(settings.tools.exclude);
    }
    Ok(exclusions)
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
    let entry = entry.trim();
    let (tool, start) = entry.strip_suffix(')').and_then(|entry| entry.split_once('(')).unwrap_or((entry, "*"));
    SHELL_TOOLS.contains(&tool.trim()).then_some(start)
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

fn read_policies(places: &[PathBuf], directory: &Path) -> Result<Vec<GeminiPolicy>> {
    let mut policies = Vec::new();
    for file in places.iter().flat_map(|place| files_at(&directory.join(place))) {
        policies.extend(read_policy_file(&file).map_err(|cause| {
            Error::new(Code::InvalidConfig, format!("cannot read {}: {cause}", file.display()))
                .hint("Correct or remove that file.")
        })?);
    }
    Ok(policies)
}

fn read_policy_file(file: &Path) -> Result<Vec<GeminiPolicy>, String> {
    let bytes = read_text(file).map_err(|cause| cause.message)?.unwrap_or_default().into_bytes();
    let parsed: GeminiPolicyFile =
        toml_edit::de::from_str(&text::decode(&bytes).0).map_err(|cause| cause.message().to_owned())?;
    let mut patterns = parsed.rule.iter().flat_map(|policy| policy.args_pattern.iter().chain(&policy.command_regex));
    match patterns.find(|pattern| CallPattern::new(pattern).is_err()) {
        Some(pattern) => Err(format!("errand cannot apply the pattern `{pattern}`")),
        None => Ok(parsed.rule),
    }
}

impl GeminiPolicy {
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
        // errand answers a question about a command with yes.
        let effect = if self.decision == GeminiDecision::Deny { RuleEffect::Deny } else { RuleEffect::Allow };
        patterns.into_iter().map(|pattern| CommandRule { pattern, effect }).collect()
    }

    fn path_rules(&self, directory: &Path) -> Vec<PathRule> {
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
        let bases = [directory.to_owned()].into_iter().chain(absolute_start(pattern));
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
