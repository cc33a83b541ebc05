//! What errand can ask of Claude Code.

use crate::agent::{Adapter, locate_program};
use crate::config::Vendor;
use crate::policy::capabilities::{Capabilities, HistorySource, Hosting, PathCheck, ShellRoute, ThreadOpening};

pub const ADAPTER: Adapter = Adapter {
    capabilities: |provider| Capabilities {
        hosting: Hosting::StartedByErrand,
        takes_images: true,
        takes_mcp_servers: true,
        takes_preset: false,
        checks_out_revisions: false,
        // Its set-up adds the flags that choose the session.
        threads: if provider.vendor_settings == Some(Vendor::Claude) {
            ThreadOpening::AtStart
        } else {
            ThreadOpening::Never
        },
        history: HistorySource::Files,
        can_ask: true,
        shell_route: ShellRoute::Relay,
        path_check: PathCheck::AtUse,
    },
    locate: locate_program,
    drive: |start, process, link| {
        Box::pin(async move {
            match process {
                Some(process) => super::drive(process.wire, start, link).await,
                None => super::query_history(&start, &link),
            }
        })
    },
};
