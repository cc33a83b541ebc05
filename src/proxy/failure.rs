//! Why the proxy answers a request itself.

use std::fmt::Display;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_TYPE, HeaderValue, PROXY_AUTHENTICATE};
use hyper::{Response, StatusCode};

use crate::policy::network::NetworkDenial;

/// Commands read these messages, so none quotes the user's proxy settings.
#[derive(Debug, thiserror::Error)]
pub enum ProxyFailure {
    #[error("errand's proxy takes CONNECT HOST:PORT, or a request for a whole http:// URL")]
    BadRequest,
    #[error("errand's proxy needs the password in HTTPS_PROXY")]
    NoPassword,
    #[error("errand refused {0}")]
    Denied(NetworkDenial),
    #[error("errand's proxy cannot {action}: {cause}")]
    Gateway { action: String, cause: String },
}

impl ProxyFailure {
    pub fn gateway(action: impl Display, cause: impl Display) -> Self {
        Self::Gateway { action: action.to_string(), cause: cause.to_string() }
    }

    pub fn response(&self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::from(format!("{self}\n")));
        *response.status_mut() = match self {
            Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::NoPassword => StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            Self::Denied(_) => StatusCode::FORBIDDEN,
            Self::Gateway { .. } => StatusCode::BAD_GATEWAY,
        };
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        // git and Java send the password only when they are asked for it.
        if matches!(self, Self::NoPassword) {
            response.headers_mut().insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"errand\""));
        }
        // Of a failed CONNECT, most clients show only the status line.
        if let Ok(reason) = ReasonPhrase::try_from(self.to_string()) {
            response.extensions_mut().insert(reason);
        }
        response
    }
}
