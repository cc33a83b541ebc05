//! What errand can ask of a DSH that it starts, and of one that is running.

use super::{desktop, headless};
use crate::agent::{Adapter, locate_program, started};
use crate::policy::capabilities::{Capabilities, HistorySource, Hosting, PathCheck, ShellRoute, ThreadOpening};

pub const HEADLESS: Adapter = Adapter {
    capabilities: |_| Capabilities {
        hosting: Hosting::StartedByErrand,
        takes_images: false,
        takes_mcp_servers: false,
        takes_preset: false,
        checks_out_revisions: false,
        threads: ThreadOpening::Never,
        history: HistorySource::Unavailable,
        can_ask: false,
        shell_route: ShellRoute::Relay,
        path_check: PathCheck::AheadOfUse,
    },
    locate: locate_program,
    drive: |start, process, link| Box::pin(async { headless::drive(started(process)?.wire, start, link).await }),
};

pub const DESKTOP: Adapter = Adapter {
    capabilities: |_| Capabilities {
        hosting: Hosting::AlreadyRunning,
        takes_images: false,
        takes_mcp_servers: false,
        takes_preset: true,
        checks_out_revisions: true,
        threads: ThreadOpening::OnRequest,
        history: HistorySource::Agent,
        can_ask: false,
        shell_route: ShellRoute::Outside,
        path_check: PathCheck::AheadOfUse,
    },
    locate: desktop::locate_bridge,
    drive: |start, _, link| Box::pin(desktop::drive(start, link)),
};
