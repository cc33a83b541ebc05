//! Decides. A request, the config and facts about the machine go in; a [`Plan`] or a refusal comes out.
//! Nothing here does I/O or knows a protocol.

pub mod budget;
mod choice;
pub mod confinement;
pub mod conversation;
pub mod dialogue;
pub mod directory;
pub mod environment;
pub mod hidden;
pub mod images;
pub mod login;
pub mod meter;
pub mod options;
pub mod permission;
pub mod places;
mod plan;
mod prompt;
pub mod schema;
#[cfg(test)]
mod tests;
pub mod tools;
mod unpriced;
pub mod version;
pub mod writing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use choice::{Choice, access, check_request, choose, may_fail_over, no_provider_left};
pub use plan::{DryRun, Expectations, Handshake, Launch, Model, Payer, Plan, SCRATCH, Turn};
pub use prompt::{steering, task_in};

use crate::config::{Config, LoginRenewal, Provider, StartIn};
use crate::host::Environment;
use crate::host::locate::Program;
use crate::task::{Access, Caller, Cap, Code, Error, Interval, Request, Result};
use crate::workspace::Instructions;
use confinement::Confinement;
use writing::Writing;

/// What the router looked up for one provider.
pub struct Facts<'a> {
    pub ambient: &'a Environment,
    pub program: Option<Program>,
    pub confinement: Confinement,
    pub setup: VendorSetup,
    /// Resolved and allowed, or its counterpart in the workspace. A task without tools or a diff needs none.
    pub directory: Option<&'a Path>,
    pub writing: Option<&'a Writing>,
    pub instructions: &'a [Instructions],
    pub diff: Option<&'a str>,
}

/// What the user's saved settings in a vendor's own config add to a launch.
#[derive(Debug, Default)]
pub struct VendorSetup {
    /// Runs in place of the program that was found, where that one is only a slow launcher.
    pub program: Option<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub env: Environment,
    pub args: Vec<String>,
    /// Written into the scratch directory before the agent starts, by name.
    pub files: BTreeMap<String, String>,
    /// Programs that the agent itself must not run. Its commands still find them.
    pub withheld: Vec<String>,
    pub login_renewal: Option<LoginRenewal<PathBuf>>,
    pub login_notice: Option<String>,
    /// The default cap of an agent that only some installs can meter. A configured `task_cap` replaces it.
    pub task_cap: Cap,
}

pub fn plan(request: &Request, caller: &Caller, config: &Config, provider: &Provider, facts: Facts) -> Result<Plan> {
    let access = access(request, caller, provider)?;
    let level = provider.level(access, facts.confinement.commands);
    conversation::check_support(request, provider)?;
    let program = facts.program.as_ref().ok_or_else(|| not_installed(provider))?;
    let model = request.model.as_ref().or(provider.model.as_ref()).or(facts.setup.model.as_ref());
    let effort = effort(request, provider, &facts.setup)?;
    let directory = facts.directory.filter(|_| access > Access::None);
    let mut environment = environment::for_agent(provider, &level, program, &facts);
    login::check_route(provider, facts.ambient, &environment)?;
    let mut servers = tools::servers(provider, caller, access, facts.ambient)?;
    servers.retain(|_, _| !request.lookups.purpose.is_inquiry());
    if !servers.is_empty() {
        tools::bypass_proxy(&mut environment);
    }
    let mut secrets = environment::secrets(&login::presumed_secrets(provider), &environment);
    secrets.extend(servers.values().flat_map(|server| environment::secrets(&server.pass_env, &server.env)));

    let mut command = vec![facts.setup.program.as_ref().unwrap_or(&program.path).to_string_lossy().into_owned()];
    command.extend(provider.arguments());
    command.extend(level.args.iter().chain(&facts.setup.args).cloned());
    command.extend(servers.keys().flat_map(|name| plan::fill(&provider.mcp_args, name)));
    let asks = dialogue::asks(request, caller, provider, access)?;
    command.extend(provider.ask_args.iter().filter(|_| asks).cloned());
    if let Some(schema) = request.output_schema.as_ref().and_then(|schema| schema::for_vendor(schema, false)) {
        command.extend(plan::fill(&provider.schema_args, &schema.to_string()));
    }
    // What has no flag is set through the protocol.
    let mut by_protocol = |value: Option<&String>, template: &[String]| {
        command.extend(plan::fill(template, value?));
        value.filter(|_| template.is_empty()).cloned()
    };
    let turn = Turn {
        launched_model: if provider.model_args.is_empty() { None } else { model.cloned() },
        model: by_protocol(model, &provider.model_args),
        effort: by_protocol(effort, &provider.effort_args),
        prompt: prompt::compose(request, access, directory, &facts)?,
        images: request.lookups.images.clone(),
        directory: directory.map(Path::to_owned),
        access,
        preset: request.preset.clone().or(provider.preset.clone()),
        revision: request.revision.clone(),
        may_run_commands: facts.confinement.commands && !facts.confinement.commands_need_approval,
        approval_timeout: asks.then_some(provider.approval_timeout),
        is_capped: false,
        login_notice: facts.setup.login_notice.clone(),
        output_schema: request.output_schema.clone(),
    };
    let mut plan = Plan {
        provider: provider.name.clone(),
        model: model.cloned(),
        launch: Launch {
            protocol: provider.protocol,
            dialect: provider.dialect,
            min_version: provider.min_version.clone(),
            command,
            cap_args: Vec::new(),
            secrets,
            servers: servers.clone(),
            environment,
            directory: directory.filter(|_| provider.start_in != StartIn::Empty).map(Path::to_owned),
            start_in: provider.start_in,
            access,
            purpose: request.lookups.purpose.clone(),
            empty_directory: request.lookups.conversation.as_ref().map(|one| one.beginning.empty_directory.clone()),
            confinement: facts.confinement.clone(),
            files: provider.files().chain(facts.setup.files.clone()).collect(),
            withheld: facts.setup.withheld.clone(),
            login_renewal: facts.setup.login_renewal.clone(),
        },
        turn,
        writing: facts.writing.cloned(),
        timeout: timeout(request, caller, provider, access)?,
        stall_timeout: provider.stall_timeout,
        terms: budget::terms(request, caller, config, provider, &facts.setup.task_cap, tools::pool(caller, &servers)?)?,
        meter: provider.meter.clone(),
        cap_args: provider.cap_args.clone(),
        expects: Expectations::of(provider, facts.ambient),
        enforced_by: level
            .enforced_by
            .into_iter()
            .chain(facts.confinement.describe(provider, access))
            .chain(
                servers
                    .keys()
                    .map(|name| format!("errand relays the MCP server {name}, which runs outside the sandbox")),
            )
            .chain(permission::enforcement(asks).map(String::from))
            .collect(),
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

fn effort<'a>(request: &'a Request, provider: &'a Provider, setup: &'a VendorSetup) -> Result<Option<&'a String>> {
    let is_valid = |effort: &&String| provider.efforts.is_empty() || provider.efforts.contains(effort);
    match request.effort.as_ref().or(provider.effort.as_ref()) {
        Some(effort) if !is_valid(&effort) => Err(Error::invalid(
            format!("{} has no effort `{effort}`", provider.name),
            format!("Choose one of {}.", provider.efforts.join(", ")),
        )),
        chosen => Ok(chosen.or(setup.effort.as_ref().filter(is_valid))),
    }
}

fn timeout(request: &Request, caller: &Caller, provider: &Provider, access: Access) -> Result<Interval> {
    let minutes = if access == Access::Write { 60 } else { 30 };
    let configured = provider.timeout.unwrap_or(Interval(Duration::from_secs(minutes * 60)));
    match request.timeout {
        Some(asked) if asked > configured && !caller.is_person => Err(Error::invalid(
            format!("a timeout of {asked} is longer than the {configured} that {} is allowed", provider.name),
            format!("Ask for less, or have the user set `providers.{}.timeout` in errand's config.", provider.name),
        )),
        asked => Ok(asked.unwrap_or(configured)),
    }
}
