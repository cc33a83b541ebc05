//! The dashboard's files, embedded as they are. The page gets its data from the REST API.

use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use super::wire::{Path, no_such_route};
use crate::task::Result;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/dashboard");

pub fn routes<S: Clone + Send + Sync + 'static>() -> axum::Router<S> {
    let to_dashboard = || get(async || Redirect::temporary("/agents"));
    axum::Router::new()
        .route("/", to_dashboard())
        .route("/agents/", to_dashboard())
        .route("/agents", get(async || file("index.html")))
        .route("/agents/{*name}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Result<impl IntoResponse + use<>> {
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return Err(no_such_route()),
    };
    Ok(([(header::CONTENT_TYPE, media_type)], FILES.get_file(name).ok_or_else(no_such_route)?.contents()))
}
