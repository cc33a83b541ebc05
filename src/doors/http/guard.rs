//! Who gets in. No cookie is used: a browser would send it to every other port on this machine too.

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::peer::ConnectionEnds;
use crate::task::{Code, Error, Result};

/// Trusted Types with no policy make it an error for the page to turn any string into markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const ON_EVERY_RESPONSE: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// Keeps out other sites' pages, also those whose name has been pointed at loopback.
pub async fn same_origin(request: Request, next: Next) -> Response {
    let mut response = match check_origin(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    response.headers_mut().extend(ON_EVERY_RESPONSE.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub fn check_origin(headers: &HeaderMap) -> Result<()> {
    let refuse = |problem: &str| {
        Err(Error::new(Code::ForeignOrigin, problem)
            .hint("Address errand as 127.0.0.1 or localhost, from no other site."))
    };
    // Any port will do, since a tunnel may change it.
    let is_loopback = |host: &Authority| matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]");
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(is_loopback) else { return refuse("the Host header does not name this machine") };
    let own = format!("http://{host}");
    if headers.get_all(header::ORIGIN).iter().any(|origin| *origin != own) {
        return refuse("the request comes from another site's page");
    }
    Ok(())
}

/// Gives the handlers their `Caller`.
pub(super) async fn authenticate(State(app): Shared, mut request: Request, next: Next) -> Result<Response> {
    let caller = app.credentials.identify(bearer(request.headers())).ok_or_else(|| {
        Error::new(Code::Unauthorized, "the token is missing or wrong")
            .hint("Send `Authorization: Bearer` with what `errand token` prints.")
    })?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub fn bearer(headers: &HeaderMap) -> &str {
    let parts = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, secret)| secret.trim())
}

#[derive(Serialize, ToSchema)]
pub struct SignedIn {
    key: String,
}

/// Trade a sign-in link's ticket, sent as the bearer, for the browser's key.
#[utoipa::path(post, path = "/api/agents/sign-in", responses((status = 200, description = "Signed in", body = SignedIn)))]
pub(super) async fn sign_in(
    State(app): Shared,
    Extension(ends): Extension<ConnectionEnds>,
    headers: HeaderMap,
) -> Result<Json<SignedIn>> {
    let ticket = bearer(&headers);
    if app.credentials.is_exposed(ticket) && !ends.is_from_own_user() {
        return Err(Error::new(
            Code::Unauthorized,
            "this sign-in link works only in a browser of the server's own user",
        )
        .hint("`errand serve --link` prints one that works in any browser."));
    }
    let key = app.credentials.redeem(ticket).ok_or_else(|| {
        Error::new(Code::Unauthorized, "this sign-in link has been used or has expired")
            .hint("`errand serve --open` makes a new one.")
    })?;
    Ok(Json(SignedIn { key }))
}

/// A handler is dropped when its client hangs up, which must not leave an action half done.
pub async fn run_to_the_end(request: Request, next: Next) -> Result<Response> {
    tokio::spawn(next.run(request)).await.map_err(|cause| Error::internal("finish the request", cause))
}
