//! The OpenAPI document, made from the handlers and their types. `docs/openapi.json` is a copy.

use axum::http::header;
use axum::response::IntoResponse;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};

use super::wire::Refusal;
use super::{changes, files, guard, projects, related, replies, reports, reviews, stream, tasks};

#[derive(OpenApi)]
#[openapi(
    info(title = "errand", description = "Hand a task to a coding agent. Whatever an agent wrote is untrusted text."),
    paths(
        tasks::list,
        tasks::start,
        tasks::show,
        tasks::cancel,
        tasks::retry,
        tasks::dry_run,
        tasks::dry_run_review,
        projects::projects,
        tasks::group,
        related::related,
        reviews::start_review,
        reviews::show_review,
        replies::send,
        replies::approve,
        replies::deny,
        changes::apply,
        changes::discard,
        stream::events,
        stream::stream,
        files::file,
        reports::usage,
        reports::providers,
        reports::clock,
        reports::health,
        guard::sign_in,
    ),
    components(schemas(Refusal)),
    security(("token" = []))
)]
struct Api;

pub fn document() -> String {
    let mut api = Api::openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", token);
    let refusal = ResponseBuilder::new()
        .description("A refusal")
        .content("application/json", Content::new(Some(Ref::from_schema_name(Refusal::name()))))
        .build();
    for operation in api.paths.paths.values_mut().flat_map(|path| path.get.iter_mut().chain(&mut path.post)) {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    api.to_pretty_json().expect("plain data")
}

pub async fn serve() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], document())
}
