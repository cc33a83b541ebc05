//! A thread's settings. A resumed or forked thread forgets them, so it needs the same again.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::sandbox;
use crate::agent::{Start, items, text};
use crate::policy::SCRATCH;
use crate::task::{Access, Result};

/// They lead Codex to its login, and are of no use to its commands.
const KEYRING_VARIABLES: &[&str] = &["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

pub struct Thread {
    pub id: String,
    pub model: String,
    pub holds_approved_commands: bool,
}

/// What is known before a thread starts.
pub struct Surroundings<'a> {
    pub start: &'a Start,
    pub entries: sandbox::Entries,
    /// The user's config.toml, as Codex has read it.
    pub settings: &'a Value,
    /// The reply to `skills/list`.
    pub skills: Value,
    pub catalog_file: Option<PathBuf>,
}

impl Surroundings<'_> {
    pub fn thread_params(&self) -> Value {
        let mut params = json!({
            "cwd": self.start.directory,
            "permissions": sandbox::PROFILE,
            // Under `never`, Codex refuses in silence. The user's reviewer may be a model that says yes.
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            // Brings a response's usage at once, and not only after its tools have run.
            "experimentalRawEvents": true,
            "config": self.config(),
            "dynamicTools": super::relay::definitions(&self.start.toolbox),
        });
        if self.start.launch.access == Access::None {
            params["environments"] = json!([]);
        }
        params
    }

    /// Takes the reply that opens a thread.
    pub fn verify(&self, echo: &Value) -> Result<Thread> {
        sandbox::check_echo(echo, self.start)?;
        let (id, model) = (text(&echo["thread"]["id"]), text(&echo["model"]));
        Ok(Thread { id, model, holds_approved_commands: self.entries.holds_approved_commands })
    }

    fn config(&self) -> Value {
        let launch = &self.start.launch;
        // Tables merge, so an empty one would remove nothing.
        let servers = self.settings["mcp_servers"].as_object().into_iter().flatten();
        let servers: Map<_, _> = servers.map(|(name, _)| (name.clone(), json!({"enabled": false}))).collect();
        // `$name` in a prompt would bring in that skill's text, although the model is told of none.
        let skills = items(&self.skills["data"]).iter().flat_map(|folder| items(&folder["skills"]));
        let skills: Vec<_> = skills.map(|skill| json!({"path": skill["path"], "enabled": false})).collect();
        let mut config = json!({
            "mcp_servers": servers,
            "skills.config": skills,
            "permissions": {sandbox::PROFILE: sandbox::profile(self)},
            // On a ChatGPT login Codex loads this config again, without the thread's own choice of profile.
            "default_permissions": sandbox::PROFILE,
            "shell_environment_policy": {"inherit": "core", "set": self.command_environment()},
        });
        // Under `read`, the shell is how Codex reads.
        if launch.access != Access::Read && !launch.confinement.commands {
            config["features.shell_tool"] = json!(false);
        }
        if launch.access == Access::None {
            // A resumed thread takes no `environments`, and would start Codex's sandbox to look for AGENTS.md.
            config["project_doc_max_bytes"] = json!(0);
        }
        if let Some(file) = &self.catalog_file {
            config["model_catalog_json"] = json!(file);
        }
        config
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
