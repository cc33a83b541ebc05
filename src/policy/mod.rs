//! Decides. A task's spec, the config and facts about the machine go in; a [`Plan`] or a refusal comes out.
//! Nothing here does I/O or knows a protocol.

pub mod apply;
pub mod approvals;
pub mod budget;
pub mod call_pattern;
pub mod capabilities;
pub mod check_loop;
mod choice;
pub mod command_rules;
pub mod confinement;
pub mod conversation;
pub mod deny_rules;
pub mod directory;
pub mod early_start;
pub mod environment;
pub mod failover;
pub mod git_settings;
pub mod hidden;
pub mod images;
pub mod limits_in_words;
pub mod login;
pub mod meter;
pub mod network;
pub mod notes;
pub mod on_end;
pub mod options;
pub mod permission;
pub mod places;
mod plan;
mod prompt;
pub mod reach;
pub mod review;
pub mod schema;
pub mod secrets;
mod shell_line;
pub mod spec;
#[cfg(test)]
mod tests;
pub mod tool_settings;
pub mod toolchains;
pub mod tools;
mod unpriced;
pub mod version;
pub mod workspace_plan;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use choice::{ProviderChoice, check_options, check_request, choose};
pub use plan::{
    DryRun, ERRAND_PROGRAM, Expectations, Handshake, Launch, LoadedThread, Model, PASSWORD, Payer, Plan, REAL_SHELL,
    SCRATCH, Turn,
};
pub use prompt::{steering, task_in};

use crate::config::{Config, LoginRenewal, Provider, StartIn};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::task::{Access, AttachedDiff, Caller, Cap, Code, Error, Interval, Result, Role, TaskOptions};
use confinement::{Confinement, FileToolPaths, Shell};
use spec::{Candidate, TaskSpec};
use workspace_plan::WorkspacePlan;

/// What the planner looked up for one provider.
pub struct Facts<'a> {
    pub ambient: &'a Environment,
    pub program: Option<Program>,
    /// bash, or else sh.
    pub shell: PathBuf,
    pub confinement: Confinement,
    pub setup: VendorSetup,
    /// Resolved and allowed, at the path where the task sees it. A task without tools or a diff needs none.
    pub directory: Option<&'a Path>,
    pub workspace_plan: Option<&'a WorkspacePlan>,
    pub notes: &'a notes::Notes,
    pub diff: Option<&'a AttachedDiff>,
}

/// What the user's saved settings in a vendor's own config add to a launch.
#[derive(Debug, Default)]
pub struct VendorSetup {
    /// Runs in place of the program that was found, where that one is only a slow launcher.
    pub program: Option<PathBuf>,
    /// A folder of the program's own, where the usual layouts would not lead to it.
    pub package: Option<PathBuf>,
    /// Settings that the agent must find, wherever the user keeps them.
    pub settings_files: Vec<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub env: Environment,
    pub args: Vec<String>,
    /// Written into the scratch directory before the agent starts, by name.
    pub files: BTreeMap<String, String>,
    /// Added to the agent's room, where the sandbox can do that, by path.
    pub room_files: BTreeMap<PathBuf, String>,
    /// Programs that the agent itself must not run. Its commands still find them.
    pub withheld: Vec<String>,
    /// Hooks of the user's will run in the agent's room.
    pub has_hooks: bool,
    pub login_renewal: Option<LoginRenewal<PathBuf>>,
    pub login_notice: Option<String>,
    pub loaded_thread: Option<LoadedThread>,
    /// The default cap of an agent that only some installs can meter. A configured `task_cap` replaces it.
    pub task_cap: Cap,
}

pub fn plan(spec: &TaskSpec, candidate: &Candidate, caller: &Caller, config: &Config, facts: Facts) -> Result<Plan> {
    let Candidate { provider, access, asks, .. } = candidate;
    let options = &spec.options;
    conversation::check_support(spec, candidate)?;
    let program = facts.program.as_ref().ok_or_else(|| not_installed(provider))?;
    let shell = facts.confinement.shell;
    let level = provider.level(*access, shell == Shell::Own);
    let may_search_web = reach::may_search_web(options, candidate, caller)?;
    let web_search = if may_search_web { provider.web_search.clone().unwrap_or_default() } else { Default::default() };
    let model = options.model.as_ref().or(provider.model.as_ref()).or(facts.setup.model.as_ref());
    let effort = effort(options, provider, &facts.setup)?;
    let directory = if *access > Access::None { facts.directory } else { None };

    let mut environment = environment::for_agent(provider, &level, program, &facts);
    environment.extend(web_search.env);
    login::check_route(provider, facts.ambient, &environment)?;
    let mut servers = tools::servers(candidate, caller, facts.ambient)?;
    if spec.thread.purpose().is_history_query() {
        servers.clear();
    }
    let has_command_server = candidate.capabilities.shell_route == capabilities::ShellRoute::Server;
    if !servers.is_empty() || shell == Shell::Errands || has_command_server {
        tools::bypass_proxy(&mut environment);
    }
    let mut secrets = environment::secrets(&login::presumed_secrets(provider), &environment);
    secrets.extend(environment::secrets(&[], &environment::configured_for_commands(provider, facts.ambient)));
    secrets.extend(servers.values().flat_map(|server| environment::secrets(&server.pass_env, &server.env)));

    let mut command = vec![facts.setup.program.as_ref().unwrap_or(&program.path).to_string_lossy().into_owned()];
    command.extend(provider.arguments().into_iter().filter(|word| !web_search.replaces.contains(word)));
    command.extend(level.args.iter().chain(&web_search.args).chain(&facts.setup.args).cloned());
    if shell == Shell::Errands {
        command.extend(plan::fill(&provider.mcp_args, tools::SHELL_SERVER));
    }
    command.extend(servers.keys().flat_map(|name| plan::fill(&provider.mcp_args, name)));
    if let Some(directory) = directory {
        let FileToolPaths { open, hidden } = facts.confinement.file_tool_paths(directory);
        command.extend(open.iter().flat_map(|path| plan::fill(&provider.open_args, &path.to_string_lossy())));
        command.extend(hidden.iter().flat_map(|path| plan::fill(&provider.hide_args, &path.to_string_lossy())));
    }
    if *asks {
        command.extend(provider.ask_args.iter().cloned());
    }
    if let Some(schema) = options.output_schema.as_ref().and_then(|schema| schema::for_vendor(schema, false)) {
        command.extend(plan::fill(&provider.schema_args, &schema.to_string()));
    }
    command.extend(model.iter().flat_map(|model| plan::fill(&provider.model_args, model)));
    command.extend(effort.iter().flat_map(|effort| plan::fill(&provider.effort_args, effort)));

    // What has no flag is set through the protocol.
    let has_model_flag = !provider.model_args.is_empty();
    let turn = Turn {
        launched_model: if has_model_flag { model.cloned() } else { None },
        model: if has_model_flag { None } else { model.cloned() },
        effort: if provider.effort_args.is_empty() { effort.cloned() } else { None },
        restores_defaults: matches!(&spec.thread, spec::TaskThread::Kept(kept) if kept.restores_defaults),
        prompt: prompt::compose(spec, candidate, directory, &facts)?,
        images: spec.images.clone(),
        directory: directory.map(Path::to_owned),
        access: *access,
        preset: options.preset.clone().or(provider.preset.clone()),
        revision: spec.place.revision().map(String::from),
        may_run_commands: shell == Shell::Own,
        may_search_web,
        approval_timeout: asks.then_some(provider.approval_timeout),
        is_capped: false,
        login_notice: facts.setup.login_notice,
        output_schema: options.output_schema.clone(),
    };

    let mut enforced_by = Vec::from_iter(level.enforced_by);
    enforced_by.extend(web_search.enforced_by);
    enforced_by.extend(limits_in_words::for_people(&facts.confinement, candidate));
    for name in servers.keys() {
        enforced_by.push(format!("errand relays the MCP server {name}, which runs outside the sandbox"));
    }
    enforced_by.extend(permission::enforcement(*asks).map(String::from));

    // An agent reads its own directory without asking.
    let is_beside_login = directory.is_some_and(|directory| facts.confinement.has_login_in(directory));
    let start_in = match provider.start_in {
        StartIn::Task if is_beside_login && provider.hide_args.is_empty() => StartIn::Empty,
        usual => usual,
    };
    let timeout = timeout(options, caller, candidate)?;
    let pool = tools::pool(caller, &servers)?;
    let terms = budget::terms(options, caller, config, provider, &facts.setup.task_cap, pool)?;
    let own_directory = if start_in == StartIn::Empty { None } else { turn.directory.clone() };
    let in_empty_directory = spec.thread.conversation().filter(|_| own_directory.is_none());
    let launch = Launch {
        protocol: provider.protocol,
        dialect: provider.dialect,
        capabilities: candidate.capabilities.clone(),
        min_version: provider.min_version.clone(),
        command,
        cap_args: Vec::new(),
        secrets,
        servers,
        environment,
        directory: own_directory,
        start_in,
        access: *access,
        purpose: spec.thread.purpose().clone(),
        empty_directory: in_empty_directory.map(|one| one.beginning.empty_directory.clone()),
        confinement: facts.confinement,
        files: provider.files().chain(facts.setup.files).collect(),
        login_renewal: facts.setup.login_renewal,
        loaded_thread: facts.setup.loaded_thread,
        own_notes: facts.notes.digest_of_agents_own(),
    };
    let mut plan = Plan {
        provider: provider.name.clone(),
        model: model.cloned(),
        launch,
        turn,
        workspace_plan: facts.workspace_plan.cloned(),
        timeout,
        stall_timeout: provider.stall_timeout,
        terms,
        meter: provider.meter.clone(),
        cap_args: provider.cap_args.clone(),
        expects: Expectations::of(provider, facts.ambient),
        enforced_by,
        told: match &spec.thread {
            spec::TaskThread::Kept(_) => {
                facts.notes.digests().chain(candidate.role.as_ref().map(Role::digest)).collect()
            }
            _ => Vec::new(),
        },
        attached: plan::Attached {
            role: candidate.role.as_ref().map(|role| role.file.display().to_string()),
            diff: facts.diff.map(AttachedDiff::summary),
            not_attached: facts.diff.map(AttachedDiff::left_out).unwrap_or_default(),
        },
        instructions: facts.notes.listed(),
    };
    plan.set_cap(plan.terms.cap.clone());
    Ok(plan)
}

pub fn not_installed(provider: &Provider) -> Error {
    let name = &provider.name;
    let Some(program) = provider.command.first() else {
        let hint = provider.install_hint.clone().unwrap_or_default();
        return Error::new(Code::NotInstalled, format!("{name} is not set up")).hint(hint);
    };
    let elsewhere = format!("If it is installed, put its path in `providers.{name}.command` of errand's config.");
    Error::new(Code::NotInstalled, format!("{name} needs the program `{program}`, which was not found"))
        .hint(provider.install_hint.as_ref().map_or(elsewhere.clone(), |install| format!("{install} {elsewhere}")))
}

fn effort<'a>(options: &'a TaskOptions, provider: &'a Provider, setup: &'a VendorSetup) -> Result<Option<&'a String>> {
    let is_valid = |effort: &&String| provider.efforts.is_empty() || provider.efforts.contains(effort);
    match options.effort.as_ref().or(provider.effort.as_ref()) {
        Some(effort) if !is_valid(&effort) => Err(Error::invalid(
            format!("{} has no effort `{effort}`", provider.name),
            format!("Choose one of {}.", provider.efforts.join(", ")),
        )),
        chosen => Ok(chosen.or(setup.effort.as_ref().filter(is_valid))),
    }
}

fn timeout(options: &TaskOptions, caller: &Caller, candidate: &Candidate) -> Result<Interval> {
    let provider = &candidate.provider;
    let minutes = if candidate.access == Access::Write { 60 } else { 30 };
    let configured = provider.timeout.unwrap_or(Interval(Duration::from_secs(minutes * 60)));
    match options.timeout {
        Some(asked) if asked > configured && caller.is_bound_by_config() => Err(Error::invalid(
            format!("a timeout of {asked} is longer than the {configured} that {} is allowed", provider.name),
            format!("Ask for less, or have the user set `providers.{}.timeout` in errand's config.", provider.name),
        )),
        asked => Ok(asked.unwrap_or(configured)),
    }
}
