//! What is installed, what was spent, and whether the server is up.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::wire::Query;
use crate::router::{ProviderStatus, UsageQuery, UsageReport};
use crate::task::{Result, Role};

#[derive(Serialize, ToSchema)]
pub struct Providers {
    providers: Vec<ProviderStatus>,
    /// Each route's providers, in order.
    routes: BTreeMap<String, Vec<String>>,
    default_provider: Option<String>,
    roles: Vec<Role>,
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
    let general = &app.router.config()?.general;
    Ok(Json(Providers {
        providers: app.router.providers()?,
        routes: general.routes.iter().map(|(name, route)| (name.clone(), route.providers.clone())).collect(),
        default_provider: general.default_provider.clone(),
        roles: app.router.roles()?,
    }))
}

/// Check that the server is up. It needs no token.
#[utoipa::path(get, path = "/health", security(()),
    responses((status = 200, description = "It is up", body = Health)))]
pub async fn health() -> Json<Health> {
    Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })
}
