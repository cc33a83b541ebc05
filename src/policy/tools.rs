//! Which MCP servers an agent gets, and what each is started with.

use std::collections::BTreeMap;

use super::environment::{self, NETWORK};
use super::spec::Candidate;
use crate::config::Provider;
use crate::host::Environment;
use crate::task::limits::CLIENT_DEPTH;
use crate::task::{Access, Caller, Code, Error, Result, ToolServer, text};

/// Keeps a server's name from meaning anything else in an agent's permission rules.
const PREFIX: &str = "errand_";
/// errand's own shell tool. No server of the user's can have this name.
pub const SHELL_SERVER: &str = "errand";
pub const SHELL_TOOL: &str = "shell";
/// The name of its calls in a transcript. No adapter gives it to a command that the agent runs itself.
pub const SHELL_CALL: &str = "errand_shell";
const LONGEST_NAME: usize = 24;

/// By the name that the agent knows them by, each with its whole environment.
pub type Servers = BTreeMap<String, ToolServer>;

pub fn servers(candidate: &Candidate, caller: &Caller, ambient: &Environment) -> Result<Servers> {
    let provider = &candidate.provider;
    let table = format!("providers.{}", provider.name);
    if let Some(name) = caller.mcp_servers.keys().find(|name| !takes_from_client(provider, caller, name)) {
        return Err(Error::new(
            Code::AccessNotAllowed,
            format!("the MCP server `{}` is not allowed", text::label(name)),
        )
        .hint(format!("Add its name to `{table}.client_mcp_servers` in errand's config.")));
    }
    let mut servers = Servers::new();
    if candidate.access == Access::None {
        return Ok(servers);
    }
    // The user's own come last, and so win.
    for (name, server) in caller.mcp_servers.iter().chain(&provider.mcp_servers) {
        if !candidate.capabilities.takes_mcp_servers {
            return Err(Error::new(Code::Unsupported, format!("{} cannot be given MCP servers", provider.name))
                .hint(format!("Remove `{table}.mcp_servers`, or choose another provider.")));
        }
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        if !is_plain || name.len() > LONGEST_NAME || server.command.is_empty() {
            return Err(Error::new(
                Code::InvalidConfig,
                format!("the MCP server `{}` is not valid", text::label(name)),
            )
            .hint(format!("It needs a `command`, and a name of up to {LONGEST_NAME} letters, digits, `_` or `-`.")));
        }
        let is_passed = |name: &String| NETWORK.contains(&name.as_str()) || server.pass_env.contains(name);
        let mut env = environment::for_programs(ambient);
        env.extend(ambient.clone().into_iter().filter(|(name, _)| is_passed(name)).chain(server.env.clone()));
        servers.insert(format!("{PREFIX}{name}"), ToolServer { env, ..server.clone() });
    }
    Ok(servers)
}

/// Whether the user's config or command line lets a client supply a server of this name.
pub fn takes_from_client(provider: &Provider, caller: &Caller, name: &str) -> bool {
    provider
        .client_mcp_servers
        .iter()
        .chain(&caller.grants.mcp_servers)
        .any(|allowed| allowed == name || allowed == "*")
}

/// Whose slots the task shares. Through a client's tools it can wait for another task, which must
/// never wait for its slot: that one has no such tools, or is a level deeper.
pub(super) fn pool(caller: &Caller, servers: &Servers) -> Result<u32> {
    if caller.depth > CLIENT_DEPTH {
        return Err(Error::new(Code::DepthExceeded, format!("a client's subagents can be {CLIENT_DEPTH} levels deep"))
            .hint("Do the task yourself."));
    }
    Ok(if servers.is_empty() || caller.mcp_servers.is_empty() { 0 } else { 1 + caller.depth })
}

/// The agent reaches its servers on loopback, which no proxy must be asked for.
pub(super) fn bypass_proxy(environment: &mut Environment) {
    let listed = environment.get("no_proxy").or(environment.get("NO_PROXY"));
    let hosts = match listed {
        Some(hosts) if hosts.split(',').any(|host| host == "127.0.0.1") => hosts.clone(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".into(),
    };
    if listed.is_none_or(|hosts| hosts != "*") {
        environment.extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), hosts.clone())));
    }
}
