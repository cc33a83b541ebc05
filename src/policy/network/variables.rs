//! The variables that send commands to errand's proxy, and those that send the proxy to the user's own.

use super::PROXY_ADDRESS;
use crate::host::Environment;
use crate::policy::environment::NETWORK;

const PROXY_NAMES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
const BYPASS_NAMES: [&str; 2] = ["NO_PROXY", "no_proxy"];
/// Yarn 2 and later read none of the usual names.
const YARN_NAMES: [&str; 2] = ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];

/// The sandbox's own loopback. Not every client reads a range, and some fail on `[::1]`.
const LOOPBACK: &str = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1";

/// What commands get when the proxy is on. TLS passes through it, so they keep the user's certificate settings.
pub fn command_variables(ambient: &Environment) -> Environment {
    let mut variables = ambient.clone();
    variables.retain(|name, _| NETWORK.contains(&name.as_str()));
    for name in PROXY_NAMES.into_iter().chain(YARN_NAMES) {
        variables.insert(name.into(), format!("http://{PROXY_ADDRESS}"));
    }
    for name in BYPASS_NAMES {
        variables.insert(name.into(), LOOPBACK.into());
    }
    variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    // JAVA_TOOL_OPTIONS would reach every JVM, but each would then print it, which fails tests that read stderr.
    variables.insert("GRADLE_OPTS".into(), java_properties());
    variables.insert("MAVEN_OPTS".into(), maven_properties());
    variables
}

/// Java leaves loopback out by default.
fn java_properties() -> String {
    let host = PROXY_ADDRESS.ip();
    let port = PROXY_ADDRESS.port();
    format!("-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port}")
}

/// Maven 3.9 and 4 ignore Java's properties unless each is told, in its own words, to use them.
fn maven_properties() -> String {
    let maven_3 = "-Daether.connector.http.useSystemProperties=true";
    let maven_4 = "-Daether.transport.apache.useSystemProperties=true";
    format!("{} {maven_3} {maven_4}", java_properties())
}

pub(super) fn upstream_variables(ambient: &Environment) -> Environment {
    let mut variables = ambient.clone();
    variables.retain(|name, _| PROXY_NAMES.contains(&name.as_str()) || BYPASS_NAMES.contains(&name.as_str()));
    variables
}
