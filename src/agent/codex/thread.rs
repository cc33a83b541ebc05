//! A thread's settings. A resumed or forked thread forgets them, so it needs the same again.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::messages::{
    CodexReopenParams, CodexSettings, CodexSkillFolder, CodexStartParams, CodexThreadConfig, CodexThreadTerms,
};
use super::{environment, relay};
use crate::agent::Start;
use crate::policy::confinement::Shell;
use crate::task::Purpose;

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
    pub fn opening_request(&self) -> (&'static str, Value) {
        let purpose = &self.start.launch.purpose;
        match (purpose.thread(), purpose) {
            (None, _) => ("thread/start", json!(self.start_params())),
            (Some(thread), Purpose::Fork { mark, .. }) => {
                ("thread/fork", json!(self.reopen_params(thread, mark.as_deref())))
            }
            (Some(thread), _) => ("thread/resume", json!(self.reopen_params(thread, None))),
        }
    }

    fn start_params(&self) -> CodexStartParams<'_> {
        let launch = &self.start.launch;
        CodexStartParams {
            terms: self.terms(),
            ephemeral: launch.purpose == Purpose::OneShot,
            // Brings a response's usage at once, and not only after its tools have run.
            experimental_raw_events: true,
            dynamic_tools: relay::definitions(&self.start.toolbox),
            environments: environment::wanted(self.start),
        }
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
            // Until the thread is tied to its environment.
            sandbox: "read-only",
            // Under `never`, Codex refuses `rm -rf build` by itself. The user's reviewer may be a model that says yes.
            approval_policy: "on-request",
            approvals_reviewer: environment::REVIEWER,
            config: self.config(),
        }
    }

    fn config(&self) -> CodexThreadConfig<'_> {
        let launch = &self.start.launch;
        let servers = self.settings.mcp_servers.iter().flat_map(|servers| servers.keys());
        let skills = self.skill_folders.iter().flat_map(|folder| &folder.skills);
        CodexThreadConfig {
            // Tables merge, so an empty one would remove nothing.
            mcp_servers: servers.map(|name| (name.clone(), json!({"enabled": false}))).collect(),
            // `$name` in a prompt would bring in that skill's text, although the model is told of none.
            skills: skills.map(|skill| json!({"path": skill.path, "enabled": false})).collect(),
            // Commands inherit from the exec-server, whose variables errand has chosen already.
            shell_environment_policy: json!({"inherit": "all", "ignore_default_excludes": true}),
            shell_tool: if launch.confinement.shell == Shell::Off { Some(false) } else { None },
            model_catalog_json: self.catalog_file.as_deref(),
        }
    }
}
