//! A repository's `.codex/rules`, which Codex loads only with all the other settings of a repository that it trusts.
//!
//! The rules are programs in Starlark, so `codex execpolicy check` reads them. errand asks it about each command on
//! its way to the exec-server. The user's own rules have been applied by then, and an `allow` here undoes none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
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
const CHECKS_AT_ONCE: usize = 4;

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
        copies.insert(format!("{COPY_PREFIX}{index}.rules"), inert(read_text(file)?.unwrap_or_default()));
    }
    Ok(copies)
}

pub struct ProjectRules {
    launcher: Arc<Launcher>,
    /// A `--rules` for each file.
    flags: Vec<String>,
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
struct CodexRuleCheck {
    #[serde(default)]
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
    pub async fn load(start: &Start, launcher: &Arc<Launcher>, link: &Link) -> Result<Option<Self>> {
        let names = start.launch.files.keys().filter(|name| name.starts_with(COPY_PREFIX));
        let flags: Vec<String> = names.map(|name| format!("--rules={}", start.scratch.join(name).display())).collect();
        if flags.is_empty() {
            return Ok(None);
        }
        let rules = Self { launcher: launcher.clone(), flags, link: link.clone() };
        rules.check(vec!["true".into()]).await?;
        Ok(Some(rules))
    }

    /// The reply to a request that must not reach the server.
    pub async fn refusal(&self, ProcessRequest::Start { id, params }: ProcessRequest) -> Option<Value> {
        let line = line_for_shell(&params.argv).cloned();
        let line = line.unwrap_or_else(|| shlex::try_join(params.argv.iter().map(String::as_str)).unwrap_or_default());
        let call = |kind| pathless_call("", "shell", kind, excerpt(&line));
        let reason = match self.decide(&line).await {
            Ok(CodexRuleDecision::Allow) => return None,
            Ok(CodexRuleDecision::Prompt) => {
                let shown = json!({"command": line, "reason": "the repository's .codex/rules ask for approval"});
                if self.link.permits(Ask::Exception(call(ToolKind::Other), shown)).await {
                    return None;
                }
                "the repository's .codex/rules ask for approval of this command, which was not given".into()
            }
            Ok(CodexRuleDecision::Forbidden) => {
                self.link.report(Update::Denied(call(ToolKind::Execute)));
                "the repository's .codex/rules forbid this command".into()
            }
            Err(error) => error.message,
        };
        Some(withheld::refusal(&id, withheld::INVALID_REQUEST, &reason))
    }

    async fn decide(&self, line: &str) -> Result<CodexRuleDecision> {
        let commands = BTreeSet::from_iter(commands_in(line));
        let checks = stream::iter(commands).map(|words| self.check(words)).buffer_unordered(CHECKS_AT_ONCE);
        let decisions: Vec<CodexRuleDecision> = checks.try_collect().await?;
        Ok(decisions.into_iter().max().unwrap_or_default())
    }

    async fn check(&self, command: Vec<String>) -> Result<CodexRuleDecision> {
        let mut arguments = ["execpolicy", "check", "--resolve-host-executables"].map(String::from).to_vec();
        arguments.extend(self.flags.iter().cloned());
        arguments.push("--".into());
        arguments.extend(command);
        let printed = launch::printed_by(&self.launcher, arguments).await;
        let printed = printed.map_err(|cause| Error::internal("run `codex execpolicy check`", cause))?;
        // Codex's own complaint quotes the file, which may be a link to a secret.
        let checked: CodexRuleCheck = serde_json::from_slice(&printed).map_err(|_| {
            Error::new(Code::InvalidConfig, "Codex cannot read the repository's .codex/rules")
                .hint("`codex execpolicy check --rules FILE true` shows what is wrong with a file.")
        })?;
        Ok(checked.decision)
    }
}
