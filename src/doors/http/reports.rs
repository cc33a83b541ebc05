//! What is installed, what was spent, what time it is, and whether the server is up.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::wire::Query;
use crate::config::Provider;
use crate::policy::budget::Period;
use crate::router::{ProviderStatus, UsageQuery, UsageReport};
use crate::task::{Approvals, Interval, Network, Result, Role};

#[derive(Serialize, ToSchema)]
pub struct Providers {
    providers: Vec<ProviderStatus>,
    /// Each route's providers, in order.
    routes: BTreeMap<String, Vec<String>>,
    default_provider: Option<String>,
    roles: Vec<Role>,
    /// By provider.
    defaults: BTreeMap<String, ProviderDefaults>,
}

/// What the config gives a task whose request leaves these out.
#[derive(Serialize, ToSchema)]
pub struct ProviderDefaults {
    role: Option<String>,
    effort: Option<String>,
    timeout: Option<Interval>,
    network: Network,
    web: bool,
    check_retries: u32,
    approvals: Approvals,
}

impl ProviderDefaults {
    fn of(provider: &Provider) -> Self {
        Self {
            role: provider.role.clone(),
            effort: provider.effort.clone(),
            timeout: provider.timeout,
            network: provider.network.clone(),
            web: provider.web,
            check_retries: provider.check_retries,
            approvals: provider.approvals,
        }
    }
}

/// The server's time and calendar, which a client's own may differ from.
#[derive(Serialize, ToSchema)]
pub struct ServerClock {
    #[schema(value_type = String, format = DateTime)]
    now: Timestamp,
    /// In the time zone that reports and budgets count days in.
    #[schema(value_type = String, format = Date)]
    today: Date,
    #[schema(value_type = String, format = DateTime)]
    day_ends_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
    version: &'static str,
}

/// Report spend, budgets and plan windows.
#[utoipa::path(get, path = "/api/agents/usage", params(UsageQuery),
    responses((status = 200, description = "The report", body = UsageReport)))]
pub async fn usage(State(app): Shared, Query(query): Query<UsageQuery>) -> Result<Json<UsageReport>> {
    app.scan(move |router| router.usage(&query)).await.map(Json)
}

/// List the enabled providers, the routes and the roles. It starts no agent.
#[utoipa::path(get, path = "/api/agents/providers",
    responses((status = 200, description = "Providers and routes", body = Providers)))]
pub async fn providers(State(app): Shared) -> Result<Json<Providers>> {
    let config = app.router.config()?;
    let general = &config.general;
    let enabled = config.providers.iter().filter(|provider| provider.enabled);
    Ok(Json(Providers {
        providers: app.router.providers()?,
        routes: general.routes.iter().map(|(name, route)| (name.clone(), route.providers.clone())).collect(),
        default_provider: general.default_provider.clone(),
        defaults: enabled.map(|provider| (provider.name.clone(), ProviderDefaults::of(provider))).collect(),
        roles: app.router.roles()?,
    }))
}

/// Tell the server's time and date.
#[utoipa::path(get, path = "/api/agents/clock", responses((status = 200, description = "The time", body = ServerClock)))]
pub async fn clock() -> Result<Json<ServerClock>> {
    let now = ZonedDateTime::now();
    let (_, day_ends_at) = Period::Daily.around(&now)?;
    Ok(Json(ServerClock { now: now.timestamp(), today: now.date(), day_ends_at }))
}

/// Check that the server is up. It needs no token.
#[utoipa::path(get, path = "/health", security(()),
    responses((status = 200, description = "It is up", body = Health)))]
pub async fn health() -> Json<Health> {
    Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })
}
