//! A thread's settings. A resumed or forked thread forgets them, so it needs the same again.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::messages::{
    CodexReopenParams, CodexSettings, CodexSkillFolder, CodexStartParams, CodexThreadConfig, CodexThreadEcho,
    CodexThreadTerms,
};
use super::relay;
use crate::agent::Start;
use crate::policy::SCRATCH;
use crate::task::{Access, Purpose, Result};

/// They lead Codex to its login, and are of no use to its commands.
const KEYRING_VARIABLES: &[&str] = &["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

pub struct CodexThread {
    pub id: String,
    pub model: String,
}

/// What is known before a thread starts.
pub struct CodexThreadSetup<'a> {
    pub start: &'a Start,
    pub settings: &'a CodexSettings,
    pub skill_folders: Vec<CodexSkillFolder>,
    pub catalog_file: Option<PathBuf>,
}

impl CodexThreadSetup<'_> {
    /// The method and params that open the thread for the launch's purpose.
    pub fn opening_request(&self) -> Result<(&'static str, Value)> {
        let purpose = &self.start.launch.purpose;
        let request = match (purpose.thread(), purpose) {
            (None, _) => ("thread/start", json!(self.start_params()?)),
            (Some(thread), Purpose::Fork { mark, .. }) => {
                ("thread/fork", json!(self.reopen_params(thread, mark.as_deref())))
            }
            (Some(thread), _) => ("thread/resume", json!(self.reopen_params(thread, None))),
        };
        Ok(request)
    }

    /// Takes the reply that opens a thread.
    pub fn verify(&self, echo: CodexThreadEcho) -> Result<CodexThread> {
        Ok(CodexThread { id: echo.thread.id, model: echo.model })
    }

    fn start_params(&self) -> Result<CodexStartParams<'_>> {
        let launch = &self.start.launch;
        Ok(CodexStartParams {
            terms: self.terms(),
            ephemeral: launch.purpose == Purpose::OneShot,
            // Brings a response's usage at once, and not only after its tools have run.
            experimental_raw_events: true,
            dynamic_tools: relay::definitions(&self.start.toolbox)?,
            environments: if launch.access == Access::None { Some(Vec::new()) } else { None },
        })
    }

    fn reopen_params<'a>(&'a self, thread_id: &'a str, last_turn_id: Option<&'a str>) -> CodexReopenParams<'a> {
        CodexReopenParams {
            terms: self.terms(),
            thread_id,
            exclude_turns: true,
            // The thread would bring its own model and provider, and the payer was checked for these.
            model: self.settings.model.as_deref(),
            model_provider: self.settings.model_provider(),
            last_turn_id,
        }
    }

    fn terms(&self) -> CodexThreadTerms<'_> {
        CodexThreadTerms {
            cwd: &self.start.directory,
            sandbox: "danger-full-access",
            // Under `never`, Codex refuses in silence. The user's reviewer may be a model that says yes.
            approval_policy: "on-request",
            approvals_reviewer: "user",
            config: self.config(),
        }
    }

    fn config(&self) -> CodexThreadConfig<'_> {
        let launch = &self.start.launch;
        let servers = self.settings.mcp_servers.iter().flat_map(|servers| servers.keys());
        let skills = self.skill_folders.iter().flat_map(|folder| &folder.skills);
        // Under `read`, the shell is how Codex reads.
        let needs_shell =
            launch.access == Access::Read || launch.confinement.shell != crate::policy::confinement::Shell::Off;
        CodexThreadConfig {
            // Tables merge, so an empty one would remove nothing.
            mcp_servers: servers.map(|name| (name.clone(), json!({"enabled": false}))).collect(),
            // `$name` in a prompt would bring in that skill's text, although the model is told of none.
            skills: skills.map(|skill| json!({"path": skill.path, "enabled": false})).collect(),
            shell_environment_policy: json!({"inherit": "core", "set": self.command_environment()}),
            shell_tool: if needs_shell { None } else { Some(false) },
            // A resumed thread takes no `environments`, and would start Codex's sandbox to look for AGENTS.md.
            project_doc_max_bytes: if launch.access == Access::None { Some(0) } else { None },
            model_catalog_json: self.catalog_file.as_deref(),
        }
    }

    /// Codex's own variables, less the secret ones. From this PATH nothing is withheld, and Codex adds its tools.
    fn command_environment(&self) -> Map<String, Value> {
        let Start { launch, scratch, .. } = self.start;
        let is_secret = |value: &str| launch.secrets.iter().any(|secret| value.contains(secret));
        let is_harmless =
            |name: &str, value: &str| name == "PATH" || !(is_secret(value) || KEYRING_VARIABLES.contains(&name));
        let harmless = launch.environment.iter().filter(|(name, value)| is_harmless(name, value));
        harmless
            .map(|(name, value)| (name.clone(), value.replace(SCRATCH, &scratch.to_string_lossy()).into()))
            .collect()
    }
}
