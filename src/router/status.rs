//! What is installed, and whether it would work.

use std::path::{Path, PathBuf};

use serde::Serialize;
use utoipa::ToSchema;

use super::spending::{UsageQuery, UsageReport};
use super::{Grouping, ReportRow, Router, TaskScope};
use crate::config::{DEMO, Protocol, Provider, Setting};
use crate::planner::{Lineage, Planner, Roles};
use crate::policy::{self, Model, Payer};
use crate::sandbox::Machine;
use crate::supervisor::Handle;
use crate::task::{Access, Caller, Cap, Error, Result, Role, TaskOptions};
use crate::workspace::{self, DiskUse};

const OTHER_PROJECTS: &str = "(other projects)";

/// A provider, as far as can be told without starting it.
#[derive(Debug, Serialize, ToSchema)]
pub struct ProviderStatus {
    pub name: String,
    pub description: String,
    pub installed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub program: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub default_access: Access,
    pub max_access: Access,
    pub account: String,
    pub task_cap: Cap,
    /// It is known to take `keep`. False also for an agent that says so only once it has started.
    pub keeps_conversations: bool,
    #[serde(skip)]
    pub takes_preset: bool,
    #[serde(skip)]
    pub has_commands: bool,
}

/// What a provider's handshake showed.
#[derive(Debug, Default, Serialize)]
pub struct Checkup {
    pub provider: String,
    pub ready: bool,
    pub program: Option<PathBuf>,
    pub version: Option<String>,
    /// The version is unreadable, or newer than the one that errand's tests ran against.
    pub untested: bool,
    pub pays: Option<String>,
    pub enforced_by: Vec<String>,
    pub models: Vec<Model>,
    pub error: Option<Error>,
}

impl Router {
    /// The enabled providers.
    pub fn providers(&self) -> Result<Vec<ProviderStatus>> {
        let status = |provider: &Provider| {
            let program = self.context.locate(provider).map(|program| program.path);
            ProviderStatus {
                name: provider.name.clone(),
                description: provider.description.clone(),
                installed: program.is_some(),
                program,
                model: provider.model.clone(),
                default_access: provider.default_access,
                max_access: provider.max_access,
                account: provider.account().into(),
                task_cap: provider.task_cap.clone(),
                keeps_conversations: is_known_to_keep(provider),
                takes_preset: crate::agent::capabilities(provider).takes_preset,
                has_commands: provider.commands != Some(false),
            }
        };
        Ok(self.config()?.providers.iter().filter(|provider| provider.enabled).map(status).collect())
    }

    /// The provider's name, for one of its aliases.
    pub fn full_name(&self, name: &str) -> String {
        self.records().full_provider_name(name)
    }

    /// The provider or route of a task that names none, and the provider that it goes to first.
    pub fn default_choice(&self) -> Result<(String, Provider)> {
        let config = self.config()?;
        let first = self.context.choose(None, &config)?.providers[0];
        Ok((config.general.default_provider.as_ref().unwrap_or(&first.name).clone(), first.clone()))
    }

    pub fn roles(&self) -> Result<Vec<Role>> {
        Ok(Roles::find(&*self.config()?, &self.context).list())
    }

    pub fn unusable_roles(&self) -> Result<Vec<Error>> {
        Ok(Roles::find(&*self.config()?, &self.context).problems())
    }

    /// The projects beyond the scope share one row, so that the rows add up and name none of them.
    pub fn usage_within(&self, scope: &TaskScope, query: &UsageQuery) -> Result<UsageReport> {
        let mut usage = self.usage(query)?;
        let key = Grouping::Project.to_string();
        let is_beyond = |project: &String| !project.is_empty() && !scope.includes(Path::new(project));
        let rows = &mut usage.report.rows;
        let others = rows.extract_if(.., |row| row.key.get(&key).is_some_and(is_beyond)).reduce(add_up);
        if let Some(mut row) = others {
            row.key.insert(key, OTHER_PROJECTS.into());
            rows.push(row);
        }
        Ok(usage)
    }

    pub fn machine(&self) -> Result<Machine> {
        Ok(Machine::detect(self.config()?.general.sandbox))
    }

    pub fn disk_use(&self) -> DiskUse {
        workspace::disk_use(&self.context.paths)
    }

    /// The config in force, safe to show.
    pub fn settings(&self) -> Result<Vec<Setting>> {
        Ok(self.config()?.settings()?.into_iter().map(policy::environment::redact).collect())
    }

    /// Takes each agent as far as its handshake, which costs no model request. No names means all.
    pub async fn check_up(&self, names: &[String]) -> Result<Vec<Checkup>> {
        self.context.prepare_store()?;
        let config = self.config()?;
        let mut providers = Vec::new();
        for name in names {
            providers.extend(policy::choose(Some(name), &config, |_| true)?.providers);
        }
        if names.is_empty() {
            providers.extend(config.providers.iter().filter(|provider| provider.enabled));
        }
        Ok(futures::future::join_all(providers.into_iter().map(|provider| self.check_one(provider))).await)
    }

    /// Starts the agent to ask it. Fails as a task would if it is not ready. A route has no models of its own.
    pub async fn models(&self, name: &str) -> Result<Vec<Model>> {
        let name = self.full_name(name);
        let mut checkups = self.check_up(std::slice::from_ref(&name)).await?;
        match checkups.iter().position(|checkup| checkup.ready) {
            Some(at) if checkups[at].provider == name => Ok(checkups.swap_remove(at).models),
            Some(_) => Ok(Vec::new()),
            None => Err(checkups.into_iter().find_map(|one| one.error).unwrap_or(policy::failover::all_disabled())),
        }
    }

    async fn check_one(&self, provider: &Provider) -> Checkup {
        let program = self.context.locate(provider).map(|program| program.path);
        let mut checkup = Checkup { provider: provider.name.clone(), program, ..Checkup::default() };
        let probe = async {
            // It needs no directory, and so shows nothing of the one where errand happens to run.
            let caller = Caller::model("");
            let planner = Planner::new(&self.context, &caller)?;
            let plan = planner.plan_without_task(Lineage::fresh(Some(&provider.name), TaskOptions::default())?).await?;
            let expects = plan.expects.clone();
            checkup.enforced_by = plan.enforced_by.clone();
            let handshake = Handle::spawn(&self.context.paths, &self.context.ambient).await?.probe(plan).await?;
            checkup.untested =
                policy::version::is_untested(handshake.version.as_deref(), provider.tested_version.as_ref());
            checkup.version = handshake.version.clone();
            checkup.models = handshake.models.clone();
            checkup.pays = Some(match &handshake.payer {
                Payer::Subscription(account) | Payer::Login(account) => account.clone(),
                Payer::ApiKey(source) => format!("an API key ({source})"),
                Payer::Unknown if provider.name == DEMO => "nobody".into(),
                Payer::Unknown if expects.allows_api_key => "the key or endpoint that errand's config names".into(),
                Payer::Unknown => "the agent's own login, which it does not show before a task".into(),
            });
            expects.check(&handshake).map_err(|error| expects.advise(error))
        };
        checkup.error = probe.await.err().map(|error| error.before_any_task(&provider.name));
        Checkup { ready: checkup.error.is_none(), ..checkup }
    }
}

/// For rows that share no task.
fn add_up(mut sum: ReportRow, row: ReportRow) -> ReportRow {
    sum.tasks += row.tasks;
    sum.usage += row.usage;
    sum.verdicts += row.verdicts;
    sum
}

/// ACP leaves resuming to each agent, so it is certain only of those that errand is tested with.
fn is_known_to_keep(provider: &Provider) -> bool {
    let is_certain = provider.protocol != Protocol::Acp || provider.tested_version.is_some();
    is_certain && crate::agent::capabilities(provider).keeps_threads()
}
