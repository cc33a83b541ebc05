//! The command line of `errand acp`.

use clap::Args;

use super::args::parse_name;
use crate::doors::acp::Setup;
use crate::task::{Access, Grants, Options};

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
    /// Under write: edit a session's directory itself, not a worktree of it
    #[arg(long)]
    in_place: bool,
}

impl From<Acp> for Setup {
    fn from(Acp { provider, model, effort, access, in_place }: Acp) -> Self {
        Self { provider, options: Options { model, effort, access }, grants: Grants { in_place } }
    }
}
