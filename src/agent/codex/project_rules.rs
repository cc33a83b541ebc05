//! A repository's `.codex/rules`, which Codex loads only with all the other settings of a repository that it trusts.
//!
//! The rules are programs in Starlark, so `codex execpolicy check` runs them once and lists them. errand holds each
//! command to that list on its way to the exec-server. The user's own rules have been applied by then, and an `allow`
//! here undoes none.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::tools::pathless_call;
use super::{launch, withheld};
use crate::agent::settings::{DenyScope, inert, read_text};
use crate::agent::{Ask, Launcher, Link, Start, Update, excerpt};
use crate::host;
use crate::policy::command_rules::{commands_in, line_for_shell};
use crate::task::{Code, Error, Result, ToolKind};

/// Starts the name of each copy among a launch's files. No command can change those.
const COPY_PREFIX: &str = "project-rules-";
/// A copy is this program, with the rules in place of `RULES`.
const LISTING_PROGRAM: &str = include_str!("project_rules.star");
const PLACE_END: char = '\x1e';
const BETWEEN_WORDS: char = '\x1f';

/// Copies of the rules, for the launch's files.
pub fn copies(scope: &DenyScope) -> Result<BTreeMap<String, String>> {
    let users = scope.home("CODEX_HOME", "~/.codex");
    let folders = scope.way_up().map(|folder| folder.join(".codex")).filter(|folder| *folder != users);
    let mut files = Vec::new();
    for folder in folders {
        files.extend(host::matching(&folder, "rules/*.rules").filter(|file| file.is_file()));
    }
    let mut copies = BTreeMap::new();
    for (index, file) in files.iter().enumerate() {
        let rules = inert(read_text(file)?.unwrap_or_default());
        let indented = rules.replace('\n', "\n    ");
        copies.insert(format!("{COPY_PREFIX}{index}.rules"), LISTING_PROGRAM.replace("RULES", &indented));
    }
    Ok(copies)
}

pub struct ProjectRules {
    rules: Vec<CodexRule>,
    link: Link,
}

/// A request of Codex's to its exec-server, to start a process.
#[derive(Deserialize)]
#[serde(tag = "method")]
pub enum ProcessRequest {
    #[serde(rename = "process/start")]
    Start { id: Value, params: ProcessParams },
}

#[derive(Deserialize)]
pub struct ProcessParams {
    argv: Vec<String>,
}

/// What `codex execpolicy check` prints.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CodexRuleCheck {
    matched_rules: Vec<MatchedCodexRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MatchedCodexRule {
    prefix_rule_match: CodexRule,
}

#[derive(Deserialize)]
struct CodexRule {
    /// For each place at the start of a command, the words that may stand there.
    #[serde(rename = "justification")]
    pattern: String,
    decision: CodexRuleDecision,
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum CodexRuleDecision {
    #[default]
    Allow,
    Prompt,
    Forbidden,
}

impl ProjectRules {
    /// `None` if the repository has none. Rules that Codex cannot read are an error.
    pub async fn load(start: &Start, launcher: &Launcher, link: &Link) -> Result<Option<Self>> {
        let names = start.launch.files.keys().filter(|name| name.starts_with(COPY_PREFIX));
        let flags: Vec<String> = names.map(|name| format!("--rules={}", start.scratch.join(name).display())).collect();
        if flags.is_empty() {
            return Ok(None);
        }
        let arguments = ["execpolicy", "check"].map(String::from).into_iter().chain(flags).chain(["report".into()]);
        let printed = launch::printed_by(launcher, arguments).await;
        let printed = printed.map_err(|cause| Error::internal("run `codex execpolicy check`", cause))?;
        // Codex's own complaint quotes the file, which may be a link to a secret.
        let checked: CodexRuleCheck = serde_json::from_slice(&printed).map_err(|_| {
            Error::new(Code::InvalidConfig, "Codex cannot read the repository's .codex/rules")
                .hint("`codex execpolicy check --rules FILE true` shows what is wrong with a file.")
        })?;
        let rules = checked.matched_rules.into_iter().map(|matched| matched.prefix_rule_match).collect();
        Ok(Some(Self { rules, link: link.clone() }))
    }

    /// The reply to a request that must not reach the server.
    pub async fn refusal(&self, ProcessRequest::Start { id, params }: ProcessRequest) -> Option<Value> {
        let line = line_for_shell(&params.argv).cloned();
        let line = line.unwrap_or_else(|| shlex::try_join(params.argv.iter().map(String::as_str)).unwrap_or_default());
        let call = |kind| pathless_call("", "shell", kind, excerpt(&line));
        let reason = match self.decide(&line) {
            CodexRuleDecision::Allow => return None,
            CodexRuleDecision::Prompt => {
                let shown = json!({"command": line, "reason": "the repository's .codex/rules ask for approval"});
                if self.link.permits(Ask::Exception(call(ToolKind::Other), shown)).await {
                    return None;
                }
                "the repository's .codex/rules ask for approval of this command, which was not given"
            }
            CodexRuleDecision::Forbidden => {
                self.link.report(Update::Denied(call(ToolKind::Execute)));
                "the repository's .codex/rules forbid this command"
            }
        };
        Some(withheld::refusal(&id, withheld::INVALID_REQUEST, reason))
    }

    fn decide(&self, line: &str) -> CodexRuleDecision {
        let commands = commands_in(line);
        let matching = self.rules.iter().filter(|rule| commands.iter().any(|words| rule.matches(words)));
        matching.map(|rule| rule.decision).max().unwrap_or_default()
    }
}

impl CodexRule {
    /// A rule for a program also holds for every path to it.
    fn matches(&self, command: &[String]) -> bool {
        let mut words = command.iter().enumerate();
        self.pattern.split_terminator(PLACE_END).all(|place| {
            let Some((index, word)) = words.next() else { return false };
            let name = if index == 0 { word.rsplit('/').next() } else { None };
            place.split(BETWEEN_WORDS).any(|wanted| wanted == word || Some(wanted) == name)
        })
    }
}
