//! What errand can ask of Codex.

use crate::agent::{Adapter, locate_program, started};
use crate::policy::capabilities::{Capabilities, HistorySource, Hosting, PathCheck, ShellRoute, ThreadOpening};

pub const ADAPTER: Adapter = Adapter {
    capabilities: |_| Capabilities {
        hosting: Hosting::StartedByErrand,
        takes_images: true,
        takes_mcp_servers: true,
        takes_preset: false,
        checks_out_revisions: false,
        threads: ThreadOpening::OnRequest,
        history: HistorySource::Agent,
        can_ask: true,
        shell_route: ShellRoute::Server,
        path_check: PathCheck::AtUse,
    },
    locate: locate_program,
    drive: |start, process, link| Box::pin(async { super::drive(started(process)?, start, link).await }),
};
