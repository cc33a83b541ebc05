//! The variables that send commands to errand's proxy, and those that send the proxy to the user's own.

use std::net::SocketAddrV4;

use super::PROXY_ADDRESS;
use crate::host::Environment;
use crate::policy::environment::NETWORK;

const PROXY_NAMES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
const BYPASS_NAMES: [&str; 2] = ["NO_PROXY", "no_proxy"];
/// Yarn 2 and later read none of the usual names.
const YARN_NAMES: [&str; 2] = ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];

/// The sandbox's own loopback. Not every client reads a range, and some fail on `[::1]`.
const LOOPBACK: &str = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1";

pub const PROXY_USER: &str = "errand";

/// Maven 3.9 and 4 ignore Java's properties unless each is told, in its own words, to use them.
const MAVEN_SWITCHES: &str =
    "-Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true";

/// What commands get when the proxy is on. TLS passes through it, so they keep the user's certificate settings.
pub fn command_variables(ambient: &Environment) -> Environment {
    let mut variables = ambient.clone();
    variables.retain(|name, _| NETWORK.contains(&name.as_str()));
    variables.extend(ProxyContact { address: PROXY_ADDRESS, password: None }.variables());
    variables
}

/// How commands reach errand's proxy.
pub struct ProxyContact<'a> {
    pub address: SocketAddrV4,
    pub password: Option<&'a str>,
}

impl ProxyContact<'_> {
    pub fn variables(&self) -> Environment {
        let credentials = self.password.map(|password| format!("{PROXY_USER}:{password}@")).unwrap_or_default();
        let mut variables = Environment::new();
        for name in PROXY_NAMES.into_iter().chain(YARN_NAMES) {
            variables.insert(name.into(), format!("http://{credentials}{}", self.address));
        }
        for name in BYPASS_NAMES {
            variables.insert(name.into(), LOOPBACK.into());
        }
        variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        // JAVA_TOOL_OPTIONS would reach every JVM, but each would then print it, which fails tests that read stderr.
        variables.insert("GRADLE_OPTS".into(), self.java_properties());
        variables.insert("MAVEN_OPTS".into(), format!("{} {MAVEN_SWITCHES}", self.java_properties()));
        variables
    }

    /// Java leaves loopback out by default.
    fn java_properties(&self) -> String {
        let mut properties = Vec::new();
        for scheme in ["http", "https"] {
            properties.push(format!("-D{scheme}.proxyHost={}", self.address.ip()));
            properties.push(format!("-D{scheme}.proxyPort={}", self.address.port()));
        }
        if let Some(password) = self.password {
            for scheme in ["http", "https"] {
                properties.push(format!("-D{scheme}.proxyUser={PROXY_USER} -D{scheme}.proxyPassword={password}"));
            }
            // By default it sends no such password for a tunnel.
            properties.push("-Djdk.http.auth.tunneling.disabledSchemes=".into());
        }
        properties.join(" ")
    }
}

pub(super) fn upstream_variables(ambient: &Environment) -> Environment {
    let mut variables = ambient.clone();
    variables.retain(|name, _| PROXY_NAMES.contains(&name.as_str()) || BYPASS_NAMES.contains(&name.as_str()));
    variables
}
