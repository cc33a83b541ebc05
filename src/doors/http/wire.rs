//! Reading requests and writing refusals, so that each has errand's own error with a hint.

use std::error::Error as _;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::LengthLimitError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::agent::clip;
use crate::task::limits::HTTP_BODY_BYTES;
use crate::task::{Code, Error, Result, text};

const BODY_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Serialize, ToSchema)]
pub struct Refusal {
    error: Error,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (status(self.code), Json(Refusal { error: self })).into_response();
        if response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

fn status(code: Code) -> StatusCode {
    use Code::*;
    match code {
        InvalidRequest => StatusCode::BAD_REQUEST,
        Unauthorized => StatusCode::UNAUTHORIZED,
        ForeignOrigin | DirectoryNotAllowed | AccessNotAllowed | DepthExceeded => StatusCode::FORBIDDEN,
        NotFound => StatusCode::NOT_FOUND,
        IdConflict | TooLate | ThreadBusy | ApplyConflict | NeedsForce => StatusCode::CONFLICT,
        InputTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        QueueFull | RateLimited | BudgetExhausted | QuotaExhausted => StatusCode::TOO_MANY_REQUESTS,
        InvalidConfig | StorageFailed | Internal => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

pub fn no_such_route() -> Error {
    Error::new(Code::NotFound, "there is no such route").hint("/openapi.json lists them, and /agents is the dashboard.")
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid(text::label(&cause.to_string()), "Follow the schema in /openapi.json.")
}

pub struct Path<T>(pub T);
pub struct Query<T>(pub T);
/// JSON, whatever `Content-Type` says, since `curl -d` claims to send a form. No body is `null`.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        axum::extract::Path::from_request_parts(parts, state).await.map(|path| Self(path.0)).map_err(malformed)
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        axum::extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(malformed)
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let bytes = read_body(request.into_body()).await?;
        // A body that comes from a file may start with a byte-order mark.
        let (json, is_malformed) = text::decode(&bytes);
        if is_malformed {
            return Err(malformed("the body is not UTF-8"));
        }
        let mut json = json.into_bytes();
        clip::mend(&mut json);
        Json::from_bytes(if json.is_empty() { b"null" } else { &json })
            .map(|json| Self(json.0))
            // The cause names the field. axum puts a long preface before it.
            .map_err(|rejection| malformed(rejection.source().unwrap_or(&rejection)))
    }
}

pub async fn read_body(body: axum::body::Body) -> Result<axum::body::Bytes> {
    let read = tokio::time::timeout(BODY_TIME_LIMIT, axum::body::to_bytes(body, HTTP_BODY_BYTES));
    read.await.map_err(|_| malformed("the body did not arrive in time"))?.map_err(|cause| {
        if cause.source().is_some_and(|cause| cause.is::<LengthLimitError>()) {
            Error::new(Code::InputTooLarge, "the body is over 8 MiB").hint("A prompt may have up to 1 MiB.")
        } else {
            malformed(cause)
        }
    })
}
