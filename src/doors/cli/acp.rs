//! The command line of `errand acp`.

use clap::Args;

use crate::doors::acp::Setup;
use crate::task::text::parse_name;
use crate::task::{Access, Approvals, Grants, TaskOptions};

#[derive(Args)]
pub struct Acp {
    /// A provider or route [default: default_provider, or the first agent installed]
    #[arg(short, long)]
    provider: Option<String>,
    /// The model that a new session starts with
    #[arg(long)]
    model: Option<String>,
    /// The effort that a new session starts with
    #[arg(long)]
    effort: Option<String>,
    /// none, read or write, for a new session [default: the provider's]
    #[arg(long, value_name = "LEVEL", value_parser = parse_name::<Access>)]
    access: Option<Access>,
    /// reject or ask, for a new session [default: the provider's]
    #[arg(long, value_name = "MODE", value_parser = parse_name::<Approvals>)]
    approvals: Option<Approvals>,
    /// Let the client's MCP server of this name reach the agent; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_mcp: Vec<String>,
    /// Under write: edit a session's directory itself, not a copy of it
    #[arg(long)]
    in_place: bool,
    /// Cancel the running turns when the client goes away, for a client that cannot rejoin them
    #[arg(long)]
    cancel_on_disconnect: bool,
}

impl From<Acp> for Setup {
    fn from(
        Acp { provider, model, effort, access, approvals, allow_mcp, in_place, cancel_on_disconnect }: Acp,
    ) -> Self {
        let grants = Grants { in_place, approvals: true, mcp_servers: allow_mcp };
        let options = TaskOptions { model, effort, access, approvals, ..TaskOptions::default() };
        Self { provider, options, grants, cancel_on_disconnect }
    }
}
