//! What a task's commands may reach, as the user writes it.

mod host_pattern;
#[cfg(test)]
mod tests;

use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

pub use host_pattern::{HostPattern, is_loopback_host, loopback_addresses, parse_host};

/// The grants of a task or a config. It is read from a list, one grant, `true` for `all`, or `false`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Network(pub Vec<NetworkGrant>);

/// One value of `--network`.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum NetworkGrant {
    /// The public package registries.
    Packages,
    /// Every public address.
    All,
    /// A named host, even at a private address. Without a port, all of its ports.
    Host { name: HostPattern, port: Option<u16> },
}

impl Network {
    pub fn is_off(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the grant would open nothing more. `all` covers no named host: naming opens private addresses,
    /// and whoever owns a name that looks public can point it at one.
    pub fn covers(&self, grant: &NetworkGrant) -> bool {
        self.0.iter().any(|own| own.covers(grant))
    }

    /// The ports of the machine's loopback that are named, each once.
    pub fn forwarded_ports(&self) -> Vec<u16> {
        let mut ports: Vec<u16> = self.0.iter().filter_map(NetworkGrant::loopback_port).collect();
        ports.sort_unstable();
        ports.dedup();
        ports
    }
}

impl NetworkGrant {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::All, Self::All | Self::Packages) | (Self::Packages, Self::Packages) => true,
            (Self::Host { name, port }, Self::Host { name: other_name, port: other_port }) => {
                name.includes(other_name) && (port.is_none() || port == other_port)
            }
            _ => false,
        }
    }

    fn loopback_port(&self) -> Option<u16> {
        match self {
            Self::Host { name, port } if name.is_loopback() => *port,
            _ => None,
        }
    }
}

const FORMS: &str = "give `packages`, `all`, or one host, such as `example.com`, `*.example.com` or `localhost:5432`";

/// A host of such a name would be mistaken for a setting, by the user or when the grant is read back.
const SETTING_WORDS: &[&str] = &["all", "packages", "true", "false", "on", "off", "yes", "no", "none"];

impl FromStr for NetworkGrant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.to_ascii_lowercase().as_str() {
            "packages" => Ok(Self::Packages),
            "all" => Ok(Self::All),
            _ if text.contains(['/', '@']) => Err(explain_url(text)),
            _ => parse_named_host(text),
        }
    }
}

fn parse_named_host(text: &str) -> Result<NetworkGrant, String> {
    let not_a_host = || format!("`{text}` is not a host; {FORMS}");
    if text.parse::<std::net::Ipv6Addr>().is_ok() {
        return Err(format!("an IPv6 address needs brackets, as in `[{text}]:443`"));
    }
    let (name, port) = match text.rsplit_once(':') {
        Some((name, port)) if !text.ends_with(']') => (name, Some(parse_port(port)?)),
        _ => (text, None),
    };
    // The URL rules would read a port that stands alone as an IPv4 address.
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(not_a_host());
    }
    let name = HostPattern::parse(name).ok_or_else(not_a_host)?;
    if port.is_none() && SETTING_WORDS.contains(&name.to_string().as_str()) {
        return Err(not_a_host());
    }
    if port.is_none() && name.is_loopback() {
        return Err(format!("`{name}` is this machine and needs a port, as in `{name}:5432`"));
    }
    Ok(NetworkGrant::Host { name, port })
}

fn parse_port(text: &str) -> Result<u16, String> {
    text.parse().map(NonZeroU16::get).map_err(|_| format!("`{text}` is not a port from 1 to 65535"))
}

/// The message does not quote the URL, which may hold a password.
fn explain_url(text: &str) -> String {
    if text.parse::<ipnet::IpNet>().is_ok() {
        return format!("a range of addresses cannot be granted; {FORMS}");
    }
    let url = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    match grant_for_url(&url) {
        Some(grant) => format!("a URL is not a host; give `{grant}`"),
        None => format!("a URL is not a host; {FORMS}"),
    }
}

fn grant_for_url(url: &str) -> Option<NetworkGrant> {
    let url = url::Url::parse(url).ok()?;
    let name = HostPattern::parse(url.host_str()?)?;
    let port = if name.is_loopback() { url.port_or_known_default() } else { url.port() };
    Some(NetworkGrant::Host { name, port })
}

impl fmt::Display for NetworkGrant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packages => formatter.write_str("packages"),
            Self::All => formatter.write_str("all"),
            Self::Host { name, port: None } => write!(formatter, "{name}"),
            Self::Host { name, port: Some(port) } => write!(formatter, "{name}:{port}"),
        }
    }
}

impl PartialSchema for NetworkGrant {
    fn schema() -> RefOr<Schema> {
        let description = "`packages`, `all`, or a host such as `example.com`, `*.example.com` or `localhost:5432`.";
        ObjectBuilder::new().schema_type(Type::String).description(Some(description)).into()
    }
}

impl ToSchema for NetworkGrant {}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NetworkVisitor)
    }
}

/// An untagged enum would lose the reason why a grant is refused.
struct NetworkVisitor;

impl<'de> Visitor<'de> for NetworkVisitor {
    type Value = Network;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("true, false, or a list of `packages`, `all` and hosts")
    }

    fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Network, E> {
        Ok(if is_on { Network(vec![NetworkGrant::All]) } else { Network::default() })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Network, E> {
        let grant = text.parse().map_err(E::custom)?;
        Ok(Network(vec![grant]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, grants: A) -> Result<Network, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(grants)).map(Network)
    }
}
