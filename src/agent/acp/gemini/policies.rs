//! The rules of Gemini CLI's that are about commands. It holds its own tools to all of them, and errand's to none.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_with::{OneOrMany, serde_as};

use crate::agent::settings::{DenyScope, read_json};
use crate::host;
use crate::policy::command_rules::{CommandPattern, CommandRule, CommandRuleList};
use crate::policy::deny_rules::{DenyRules, RuleEffect};
use crate::task::{Result, text};

const MANAGED_FOLDERS: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];
const SHELL_TOOLS: &[&str] = &["run_shell_command", "ShellTool", "Shell", "Bash"];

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
    mcp_name: Option<String>,
    #[serde_as(as = "OneOrMany<_>")]
    command_prefix: Vec<String>,
    command_regex: Option<String>,
    /// Sought in the JSON of a call's arguments.
    args_pattern: Option<String>,
    /// With none, it holds in every mode.
    modes: Vec<String>,
    decision: String,
    priority: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GeminiRestrictions {
    tools: GeminiExclusions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GeminiExclusions {
    exclude: Vec<String>,
}

pub fn deny_rules(scope: &DenyScope) -> Result<DenyRules> {
    let own = scope.home("GEMINI_CLI_HOME", "~").join(".gemini");
    let mut rules = DenyRules::default();
    for folder in MANAGED_FOLDERS.map(PathBuf::from).iter().chain([&own]) {
        let settings: GeminiRestrictions = read_json(&folder.join("settings.json"))?;
        rules.commands.push(excluded_commands(&settings.tools.exclude));
        rules.commands.push(policies_in(folder));
    }
    Ok(rules)
}

/// `Shell` forbids every command, and `Shell(git push)` those that start so. Qwen Code also takes wildcards.
pub(super) fn excluded_commands(exclusions: &[String]) -> CommandRuleList {
    let rule = |exclusion: &String| {
        let (tool, start) = exclusion.trim().trim_end_matches(')').split_once('(').unwrap_or((exclusion.trim(), "*"));
        let start = start.trim_end_matches(":*");
        let pattern = if start.contains('*') { start.to_owned() } else { format!("{start} *") };
        SHELL_TOOLS
            .contains(&tool)
            .then_some(CommandRule { pattern: CommandPattern::Wildcard(pattern), effect: RuleEffect::Deny })
    };
    CommandRuleList(exclusions.iter().filter_map(rule).collect())
}

/// Gemini CLI passes over a file that it cannot read.
fn policies_in(folder: &Path) -> CommandRuleList {
    let read =
        |file: PathBuf| toml_edit::de::from_str::<GeminiPolicyFile>(&text::decode(&std::fs::read(file).ok()?).0).ok();
    let mut policies: Vec<_> =
        host::matching(folder, "policies/*.toml").filter_map(read).flat_map(|file| file.rule).collect();
    policies.retain(GeminiPolicy::is_about_commands);
    policies.sort_by_key(|policy| (policy.priority, policy.decision == "deny"));
    CommandRuleList(policies.iter().flat_map(GeminiPolicy::command_rules).collect())
}

impl GeminiPolicy {
    fn is_about_commands(&self) -> bool {
        let is_shell = |name: &String| name == "*" || SHELL_TOOLS.contains(&name.as_str());
        let is_in_force = self.modes.is_empty() || self.modes.iter().any(|mode| mode == "default");
        is_in_force && self.mcp_name.is_none() && (self.tool_name.is_empty() || self.tool_name.iter().any(is_shell))
    }

    fn command_rules(&self) -> Vec<CommandRule> {
        let patterns = match (&self.command_prefix[..], &self.command_regex, &self.args_pattern) {
            ([], Some(regex), _) => vec![CommandPattern::Regex(format!("^(?:{regex})"))],
            ([], None, Some(regex)) => {
                vec![CommandPattern::Regex(regex.replace(r#""command":""#, "^").replace('"', ""))]
            }
            ([], None, None) => vec![CommandPattern::Wildcard("*".into())],
            (starts, ..) => {
                starts.iter().map(|start| CommandPattern::Wildcard(format!("{} *", start.trim_end()))).collect()
            }
        };
        // errand answers a question about a command with yes.
        let effect = if self.decision == "deny" { RuleEffect::Deny } else { RuleEffect::Allow };
        patterns.into_iter().map(|pattern| CommandRule { pattern, effect }).collect()
    }
}
