//! The user's own proxy, as their variables name it.

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::http::uri::Scheme;
use hyper_util::client::proxy::matcher::Matcher;

use super::failure::ProxyFailure;
use crate::host::Environment;
use crate::policy::network::NetworkTarget;

pub struct UpstreamProxy {
    /// `HOST:PORT`.
    pub address: String,
    pub authorization: Option<HeaderValue>,
}

/// The proxy for a target, or `None` if the user's settings have it reached directly.
pub fn choose(
    variables: &Environment,
    scheme: &Scheme,
    target: &NetworkTarget,
) -> Result<Option<UpstreamProxy>, ProxyFailure> {
    let own_name = if *scheme == Scheme::HTTP { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let Some(name) = [own_name, "ALL_PROXY"].into_iter().find(|name| !setting(variables, name).is_empty()) else {
        return Ok(None);
    };
    let unusable = || ProxyFailure::gateway(format!("use the user's {name}"), "only an http:// proxy is supported");
    // The matcher gets only the variable that applies, so that an unusable one beside it does no harm.
    let matcher = Matcher::builder().all(setting(variables, name)).no(setting(variables, "NO_PROXY"));
    let matcher = matcher.build_strict().map_err(|_| unusable())?;
    let url: Uri = format!("{scheme}://{target}").parse().map_err(|_| ProxyFailure::BadRequest)?;
    let Some(proxy) = matcher.intercept(&url) else { return Ok(None) };
    if proxy.uri().scheme() != Some(&Scheme::HTTP) {
        return Err(unusable());
    }
    let host = proxy.uri().host().ok_or_else(unusable)?;
    let port = proxy.uri().port_u16().unwrap_or(80);
    Ok(Some(UpstreamProxy { address: format!("{host}:{port}"), authorization: proxy.basic_auth().cloned() }))
}

/// The lower-case name wins, as it does for curl.
fn setting<'a>(variables: &'a Environment, name: &str) -> &'a str {
    variables.get(&name.to_lowercase()).or(variables.get(name)).map_or("", |value| value.trim())
}
