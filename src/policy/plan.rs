//! What policy decides for one launch, and what the agent's handshake must show.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::budget::Terms;
use super::capabilities::{Capabilities, HistorySource, Hosting};
use super::confinement::Confinement;
use super::notes::ListedNote;
use super::workspace_plan::{CheckPlan, WorkspacePlan};
use crate::config::{LoginRenewal, Metering, Protocol, Provider, StartIn};
use crate::host::Environment;
use crate::sandbox::Shortfall;
use crate::task::{Access, Cap, Code, Error, Image, Interval, Purpose, Result, SandboxChoice, Secrets, Unit};

/// In a launch's command, environment and files: the supervisor's private scratch directory.
pub const SCRATCH: &str = "{scratch}";

/// Likewise: a shell that runs with the agent, and not in the commands' room.
pub const REAL_SHELL: &str = "{real_shell}";

/// Likewise: errand's own program, as the agent of a task with tools sees it.
pub const ERRAND_PROGRAM: &str = crate::host::locate::OWN_BINARY;

/// Likewise: a new secret for each start, for a server of the agent's own.
pub const PASSWORD: &str = "{password}";

/// Everything about one run of one provider. It holds secrets, so it travels to the supervisor
/// through a socket and is never stored or logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub provider: String,
    pub model: Option<String>,
    pub launch: Launch,
    pub turn: Turn,
    pub workspace_plan: Option<WorkspacePlan>,
    pub timeout: Interval,
    pub stall_timeout: Interval,
    pub terms: Terms,
    pub meter: BTreeMap<Unit, Metering>,
    pub(super) cap_args: BTreeMap<Unit, Vec<String>>,
    pub expects: Expectations,
    pub enforced_by: Vec<String>,
    pub(super) instructions: Vec<ListedNote>,
    /// What a kept thread will have been given once it has this turn. See [`super::spec::KeptThread::told`].
    pub told: Vec<String>,
    #[serde(skip)]
    pub(super) attached: Attached,
}

/// What the prompt carries beside the task, in words.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Attached {
    /// The role's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The changes that the diff only names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub not_attached: Vec<String>,
}

/// The part of a plan that is fixed once the agent's process starts. It says nothing of the task.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub protocol: Protocol,
    pub dialect: Option<crate::config::Dialect>,
    pub capabilities: Capabilities,

    /// For an adapter that must know before its handshake is over.
    pub min_version: Option<Version>,
    pub(super) command: Vec<String>,
    pub(super) cap_args: Vec<String>,
    pub environment: Environment,
    pub secrets: Vec<String>,
    /// `None` is an empty directory.
    pub directory: Option<PathBuf>,
    /// That empty directory, if it must be the same at every turn.
    pub empty_directory: Option<PathBuf>,
    pub(super) start_in: StartIn,
    pub purpose: Purpose,
    pub access: Access,
    pub confinement: Confinement,
    pub files: BTreeMap<String, String>,
    pub servers: super::tools::Servers,
    pub login_renewal: Option<LoginRenewal<PathBuf>>,
    /// A digest of the instruction files that the agent reads by itself, so that no spare fits once they change.
    pub(super) own_notes: String,
    pub loaded_thread: Option<LoadedThread>,
}

/// A thread that an agent loads as it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadedThread {
    /// Its place in the thread's file, so that no spare fits once the thread has gone on.
    pub last_message: u64,
    /// The folder in which the running agent has a file `PID.json`.
    pub registry: PathBuf,
}

/// The task, as an adapter gets it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub prompt: String,
    pub images: Vec<Image>,
    pub directory: Option<PathBuf>,
    pub access: Access,
    /// With its own shell tool.
    pub may_run_commands: bool,
    pub may_search_web: bool,
    /// Set when requests go to a person: how long each waits.
    pub approval_timeout: Option<Interval>,
    /// An adapter that finds that its agent reports no usage must then refuse.
    pub is_capped: bool,
    /// Shown if the agent's saved subscription pays: the user's environment holds another login.
    pub login_notice: Option<String>,
    /// The model that the launch chose by a flag, which an agent may pass over.
    pub launched_model: Option<String>,
    /// Set only when the launch did not already choose it.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The thread may remember a model or an effort. What this turn does not choose must be as in a new thread.
    pub restores_defaults: bool,
    /// For an agent that makes its own workspace: its preset, and the commit to start from.
    pub preset: Option<String>,
    pub revision: Option<String>,
    /// The prompt states it too, and the supervisor checks the answer.
    pub output_schema: Option<serde_json::Value>,
}

impl Launch {
    pub fn has_process(&self) -> bool {
        let reads_files = self.purpose.is_history_query() && self.capabilities.history == HistorySource::Files;
        self.capabilities.hosting == Hosting::StartedByErrand && !reads_files
    }

    /// Where the process starts. `None` is an empty directory.
    pub fn starts_in(&self) -> Option<&Path> {
        if self.start_in == StartIn::Task { self.directory.as_deref() } else { None }
    }

    pub fn command(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(&self.cap_args)
    }
}

impl Plan {
    /// Admission calls this again when a budget lowers the cap.
    pub fn set_cap(&mut self, cap: Cap) {
        let arguments =
            |(unit, count): (Unit, i64)| Some(fill(self.cap_args.get(&unit)?, &unit.to_amount(count).to_string()));
        self.launch.cap_args = cap.iter().filter_map(arguments).flatten().collect();
        self.turn.is_capped = !cap.0.is_empty();
        self.terms.cap = cap;
    }

    pub fn dry_run(&self, ambient: &Environment) -> DryRun {
        let secrets = Secrets::new(self.launch.secrets.clone());
        let cap = |(unit, count): (Unit, i64)| {
            let by =
                if self.cap_args.contains_key(&unit) { "the agent's own cap" } else { "errand, after each response" };
            format!("{}: {by}", unit.show(count))
        };
        let caps: Vec<String> = self.terms.cap.iter().map(cap).collect();
        let env_of_commands: Vec<String> =
            self.launch.confinement.command_room().iter().flat_map(|room| room.environment.keys()).cloned().collect();
        let is_dropped =
            |name: &&String| !self.launch.environment.contains_key(*name) && !env_of_commands.contains(name);
        DryRun {
            provider: self.provider.clone(),
            model: self.model.clone(),
            command: self.launch.command().map(|argument| secrets.scrub(argument)).collect(),
            starts_in: self.launch.starts_in().map(Path::to_owned),
            cwd: self.turn.directory.clone(),
            workspace: self.workspace_plan.as_ref().map(|workspace_plan| workspace_plan.workspace.root()),
            workspace_holds: self.workspace_plan.as_ref().map(WorkspacePlan::describe),
            check: self.workspace_plan.as_ref().and_then(|workspace_plan| workspace_plan.check.as_ref()).map(|check| {
                let CheckPlan { command, timeout, retries } = check;
                format!(
                    "{command}, in the sandbox of the agent's commands, within {timeout}, with up to {retries} retries"
                )
            }),
            attached: self.attached.clone(),
            access: self.turn.access,
            enforced_by: self.enforced_by.clone(),
            sandbox: self.launch.confinement.sandbox_choice(),
            shortfall: self.launch.confinement.shortfall.clone(),
            env_kept: self.launch.environment.keys().cloned().collect(),
            env_dropped: ambient.keys().filter(is_dropped).cloned().collect(),
            env_of_commands,
            cap: self.terms.cap.clone(),
            cap_enforced_by: if caps.is_empty() { vec!["no cap; only the deadline applies".into()] } else { caps },
            timeout: self.timeout,
            stall_timeout: self.stall_timeout,
            max_concurrent: self.terms.max_concurrent,
            prompt_bytes: self.turn.prompt.len(),
            instructions: self.instructions.clone(),
        }
    }
}

pub(super) fn fill(template: &[String], value: &str) -> Vec<String> {
    template.iter().map(|argument| argument.replace("{}", value)).collect()
}

/// A plan with no environment value in it, safe to show.
#[derive(Debug, Serialize, ToSchema)]
pub struct DryRun {
    pub provider: String,
    pub model: Option<String>,
    pub command: Vec<String>,
    #[schema(value_type = Option<String>)]
    pub starts_in: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub cwd: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub workspace: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_holds: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(flatten)]
    pub attached: Attached,
    pub access: Access,
    pub enforced_by: Vec<String>,
    /// Only if it is `external`: errand would not confine the task.
    #[serde(skip_serializing_if = "SandboxChoice::is_errands")]
    #[schema(required = false)]
    pub sandbox: SandboxChoice,
    /// What this machine lacks of the full sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Shortfall>,
    pub env_kept: Vec<String>,
    pub env_of_commands: Vec<String>,
    pub env_dropped: Vec<String>,
    pub cap: Cap,
    pub cap_enforced_by: Vec<String>,
    pub timeout: Interval,
    pub stall_timeout: Interval,
    pub max_concurrent: u32,
    pub prompt_bytes: usize,
    pub instructions: Vec<ListedNote>,
}

/// What an agent says of itself before it gets a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Handshake {
    pub version: Option<String>,
    pub payer: Payer,
    pub models: Vec<Model>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payer {
    /// The protocol does not say.
    #[default]
    Unknown,
    /// The plan's name. Dollars are then a list price, and no bill.
    Subscription(String),
    /// Something else that the user has set up in the agent, which may be billed by use.
    Login(String),
    /// Where the key comes from, never the key.
    ApiKey(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Model {
    pub id: String,
    pub description: String,
    pub efforts: Vec<String>,
    pub is_default: bool,
}

/// What a handshake must show before the agent gets the task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expectations {
    provider: String,
    min_version: Option<Version>,
    pub allows_api_key: bool,
    login_hint: String,
    install_hint: Option<String>,
}

impl Expectations {
    pub(super) fn of(provider: &Provider, ambient: &Environment) -> Self {
        Self {
            provider: provider.name.clone(),
            min_version: provider.min_version.clone(),
            allows_api_key: provider.allows_api_key(),
            login_hint: super::login::hint(provider, ambient),
            install_hint: provider.install_hint.clone(),
        }
    }

    pub fn check(&self, handshake: &Handshake) -> Result<()> {
        let name = &self.provider;
        super::version::require(name, handshake.version.as_deref(), self.min_version.as_ref())?;
        match &handshake.payer {
            Payer::ApiKey(source) if !self.allows_api_key => Err(Error::new(
                Code::ApiKeyNotAllowed,
                format!(
                    "{name} would pay with an API key ({source}), and errand's config names none; nothing was spent"
                ),
            )
            .hint(format!("Log in with a subscription, or set `allow_api_key = true` under `[providers.{name}]`."))),
            _ => Ok(()),
        }
    }

    /// Gives an adapter's error this provider's next step, unless it has a better one.
    pub fn advise(&self, error: Error) -> Error {
        if !error.hint.is_empty() {
            return error;
        }
        let name = &self.provider;
        let hint = match error.code {
            Code::NotLoggedIn => self.login_hint.clone(),
            Code::NotInstalled | Code::UnsupportedVersion => {
                let check = format!("Check `providers.{name}.command`, and update the agent.");
                self.install_hint.as_ref().map_or(check.clone(), |install| format!("{check} {install}"))
            }
            Code::QuotaExhausted => "Wait for the vendor's limit to reset, or use another provider.".into(),
            Code::RateLimited => "The vendor is busy. Try again in a minute.".into(),
            Code::UnknownModel => format!("`errand models -p {name}` lists the models."),
            Code::InputTooLarge => "Shorten the prompt, or choose a model with a larger context.".into(),
            _ => format!("`errand logs` shows what the agent did, and `errand doctor -p {name}` checks its set-up."),
        };
        error.hint(hint)
    }
}
