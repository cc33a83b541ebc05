//! The keys of a provider, which manifests and the user's config share. `docs/config.md` explains each.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::Paths;
use crate::task::{Access, Approvals, Cap, Interval, Network, ToolServer, Unit};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    #[serde(skip)]
    pub name: String,
    /// Another provider whose settings this one starts from.
    pub extends: Option<String>,
    /// Further names for it. That of a provider or a route comes first.
    pub aliases: Vec<String>,
    pub enabled: bool,
    /// Shown to parent models, to help them choose.
    pub description: String,
    pub protocol: Protocol,

    #[serde(default)]
    pub command: Vec<String>,
    /// The user's own arguments.
    pub args: Vec<String>,
    /// Follow `command`, with `{args}` standing for `args`. A manifest keeps its safety flags here.
    pub(super) launch_args: Vec<String>,
    /// Flags and variables that would undo a manifest's safeguards.
    pub(super) refused: Vec<String>,
    pub start_in: StartIn,
    /// Off for an agent that would run a repository's code to reach the threads that began there.
    pub imports: bool,
    /// Written into `{scratch}` before the agent starts, by name, for `args` and `env` to point to.
    pub(super) files: BTreeMap<String, String>,
    /// Whose saved settings errand reads and carries over.
    pub vendor_settings: Option<Vendor>,
    /// Unset, an ACP agent is taken by the name that it gives.
    pub dialect: Option<Dialect>,
    pub min_version: Option<Version>,
    pub tested_version: Option<Version>,
    /// Where its own installer puts it, for when it is not on PATH.
    pub install_dirs: Vec<String>,
    pub install_hint: Option<String>,
    pub login_hint: Option<String>,
    pub state_dirs: Vec<String>,
    /// Variables that move the agent's folders, each with the usual place. With `/./` in that, the variable
    /// replaces only what comes before.
    pub home_env: BTreeMap<String, String>,
    pub skills: SkillSearch,
    pub instructions: super::InstructionSources,
    /// Set for an agent whose login has a refresh token that works once.
    pub login_renewal: Option<LoginRenewal<String>>,
    /// Those of `state_dirs` that are files with no login in them. The agent gets a copy, which is thrown away.
    pub copied_files: Vec<String>,
    /// By a JSON file's name, the only keys in it whose change drops a spare. A dot leads into an object.
    pub watched_keys: BTreeMap<String, Vec<String>>,
    /// Files and folders of settings that it reads as it starts. A spare is dropped when one changes.
    pub watched_settings: Vec<String>,
    /// What the agent's own process needs to read, such as `~/.aws`. Its tools and commands do not see it.
    pub readable_dirs: Vec<String>,
    /// For `dsh_desktop`, in place of a command: the bridge's config file.
    pub bridge_config: Option<String>,
    /// The DSH agent preset.
    pub preset: Option<String>,

    pub model: Option<String>,
    pub effort: Option<String>,
    /// For a task that names none.
    pub role: Option<String>,
    /// The folders of the user's own agent files, each of which is a role.
    pub role_dirs: Vec<String>,
    pub check_retries: u32,
    /// With none, the adapter sets the model through its protocol. `{}` stands for the value.
    pub model_args: Vec<String>,
    pub effort_args: Vec<String>,
    /// The valid efforts, where the agent would not refuse a wrong one itself.
    pub efforts: Vec<String>,
    /// Arguments that give the agent an output schema, if it is a plain one.
    pub schema_args: Vec<String>,

    pub default_access: Access,
    pub max_access: Access,
    pub access: BTreeMap<Access, Level>,

    /// Whether `read` and `write` include commands. Unset: wherever they can be sandboxed.
    pub commands: Option<bool>,
    /// Its own shell tool starts `sh` or `bash`, and so lands in the sandbox. Any other agent gets errand's.
    pub own_shell: bool,
    /// What commands may reach, and the most that a parent may ask for.
    pub network: Network,
    pub web: bool,
    /// What turns its own web search on, if anything can.
    pub web_search: Option<WebSearchSetup>,
    /// More to read, for every task.
    pub add_dir: Vec<String>,
    /// More folders to write to under `write`, such as a package cache.
    pub writable_dirs: Vec<String>,

    pub approvals: Approvals,
    pub approval_timeout: Interval,
    /// Arguments that make the agent ask, where it would refuse by itself.
    pub ask_args: Vec<String>,

    pub mcp_servers: BTreeMap<String, ToolServer>,
    /// The names of the servers that a client may supply, or `*`.
    pub client_mcp_servers: Vec<String>,
    /// Arguments that let the agent use one server's tools unasked.
    pub mcp_args: Vec<String>,
    /// For an agent whose file tools keep to the folders that it is given: one that they may use, and a path
    /// in those that they may not.
    #[serde(default)]
    pub open_args: Vec<String>,
    #[serde(default)]
    pub hide_args: Vec<String>,

    /// A manifest's own variables, which no command gets.
    pub launch_env: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    /// Variables that commands get although they look like secrets.
    pub command_env: Vec<String>,
    /// The agent's own variables that hold no secret, such as where its login is.
    pub keep_env: Vec<String>,
    /// Naming one of these in `env` or `pass_env` is consent to pay by API key.
    pub key_env: Vec<String>,
    /// Variables that log the agent in. errand passes none unasked, and names one that it has seen.
    pub login_env: Vec<String>,
    /// Variables that send the agent to another endpoint, each with the starts of the names that go with it.
    pub route_env: BTreeMap<String, Vec<String>>,
    pub allow_api_key: bool,

    pub timeout: Option<Interval>,
    pub stall_timeout: Interval,
    pub max_concurrent: NonZeroU32,
    pub launches_per_minute: NonZeroU32,

    /// Providers on one account share budgets and quota. Defaults to the provider's name.
    pub account: Option<String>,
    pub meter: BTreeMap<Unit, Metering>,
    /// Arguments that make the agent enforce a cap itself.
    pub cap_args: BTreeMap<Unit, Vec<String>>,
    pub task_cap: Cap,
    pub daily_cap: Cap,
    pub monthly_cap: Cap,
}

/// In `launch_args`: the place of `args`.
pub(super) const USER_ARGUMENTS: &str = "{args}";

/// In `files`, `{built-in}` stands for the contents of the file of that name here.
const BUILT_IN_FILES: &[(&str, &str)] = &[
    ("gemini-plugin.mjs", include_str!("../../providers/gemini-plugin.mjs")),
    ("opencode-plugin.js", include_str!("../../providers/opencode-plugin.js")),
    ("plugin-kit.mjs", include_str!("../../providers/plugin-kit.mjs")),
    ("qwen-plugin.mjs", include_str!("../../providers/qwen-plugin.mjs")),
];

impl Provider {
    pub(super) fn expand_home(&mut self, paths: &Paths) {
        let servers =
            self.mcp_servers.values_mut().flat_map(|server| server.command.iter_mut().chain(server.env.values_mut()));
        let words = self.command.iter_mut().chain(&mut self.args).chain(self.env.values_mut()).chain(servers);
        for word in words {
            *word = paths.expand_word(word);
        }
    }

    /// What follows the program on its command line, whatever the task.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments: Vec<String> = self.command.iter().skip(1).cloned().collect();
        for argument in &self.launch_args {
            if argument == USER_ARGUMENTS {
                arguments.extend(self.args.iter().cloned());
            } else {
                arguments.push(argument.clone());
            }
        }
        arguments
    }

    /// Whether the config sets the variable or lets it through.
    pub fn names(&self, variable: &str) -> bool {
        self.env.contains_key(variable) || self.pass_env.iter().any(|name| name == variable)
    }

    /// Whether the user has agreed that something other than a subscription pays.
    pub fn allows_api_key(&self) -> bool {
        let is_blanked = |name: &String| self.env.get(name).is_some_and(String::is_empty);
        self.allow_api_key || self.key_env.iter().any(|name| self.names(name) && !is_blanked(name))
    }

    pub fn files(&self) -> impl Iterator<Item = (String, String)> {
        self.files.iter().map(|(name, contents)| {
            let built_in = BUILT_IN_FILES.iter().find(|(known, _)| known == name && contents == "{built-in}");
            (name.clone(), built_in.map_or(contents.as_str(), |(_, contents)| contents).to_owned())
        })
    }

    pub fn level(&self, access: Access, commands: bool) -> Level {
        let Some(level) = self.access.get(&access) else { return Level::default() };
        match &level.with_commands {
            Some(with_commands) if commands => (**with_commands).clone(),
            _ => level.clone(),
        }
    }

    pub fn account(&self) -> &str {
        self.account.as_deref().unwrap_or(&self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Acp,
    Claude,
    Codex,
    Dsh,
    /// A socket of a DSH that is already running. errand starts no process.
    DshDesktop,
}

impl Protocol {
    pub(super) fn starts_program(self) -> bool {
        self != Self::DshDesktop
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Claude,
    Codex,
    Copilot,
    Dsh,
    Gemini,
    Opencode,
    Qwen,
}

/// Where an agent looks for skills as it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillSearch {
    /// How many levels below a `skills` folder. At zero, it loads none.
    pub depth: usize,
    /// The folders of a project that may hold a `skills` folder.
    pub project_dirs: Vec<String>,
}

/// How an agent departs from plain ACP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Copilot,
    /// Also that of Qwen Code, which is a fork of Gemini CLI.
    Gemini,
    Opencode,
}

/// How an agent is kept from sending a refresh token twice, and from being stopped before it has saved the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoginRenewal<P> {
    /// The agent renews under a lock of its own, which exists at this path meanwhile.
    OwnLock(P),
    /// The agent has no lock, so errand locks this folder whenever the agent may renew.
    OneAtATime(P),
}

/// Agents load hooks and settings from where they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StartIn {
    /// An empty directory; the prompt names the task's.
    Empty,
    /// The task's directory, for agents whose flags keep its settings out.
    Task,
    /// An empty directory for the process, and the task's for the session that the protocol opens.
    Session,
}

/// How an agent is held to one access level.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Level {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What those achieve, in words for the dry-run.
    pub enforced_by: Option<String>,
    /// Takes this level's place when the agent's own shell tool is on.
    pub with_commands: Option<Box<Level>>,
}

/// What turns an agent's own web search on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebSearchSetup {
    pub args: Vec<String>,
    /// Words of `launch_args` that are then left out.
    pub replaces: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub enforced_by: Option<String>,
}

/// When an agent reports a unit. One that it never reports is left out of `meter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metering {
    PerResponse,
    AtEnd,
}
