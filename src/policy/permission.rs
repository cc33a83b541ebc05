//! What a tool call may do under an access level.

use std::path::PathBuf;

use super::Turn;
use super::confinement::Confinement;
use super::tools::SHELL_CALL;
use crate::sandbox::Exposure;
use crate::task::{Access, ToolCall, ToolKind};

pub(super) fn enforcement(asks: bool) -> [&'static str; 2] {
    let requests = if asks {
        "errand asks a person about a host, a question or a request that the sandbox can honour, and rejects the rest"
    } else {
        "errand rejects every permission request beyond this access"
    };
    [requests, "errand stops an agent that completes a tool call beyond it"]
}

/// Whether a completed call of this kind shows that the agent went beyond its access.
pub fn is_beyond(turn: &Turn, kind: ToolKind) -> bool {
    match kind {
        ToolKind::Think | ToolKind::Other => false,
        ToolKind::Read => turn.access < Access::Read,
        ToolKind::Edit => turn.access < Access::Write,
        ToolKind::Execute => !turn.may_run_commands,
        ToolKind::Fetch => !turn.may_search_web,
    }
}

/// errand offers its own shell tool only to an agent that may run commands.
pub fn is_errands_shell(call: &ToolCall) -> bool {
    call.kind == ToolKind::Execute && call.name == SHELL_CALL
}

/// Answers a permission request. `paths` are the ones it names, as the agent's room resolves them; `None` could not be.
pub fn grants(turn: &Turn, confinement: &Confinement, kind: ToolKind, paths: &[Option<PathBuf>]) -> bool {
    let is_allowed = |path: &Option<PathBuf>| {
        let Some(path) = path else { return false };
        match confinement.files.around(path) {
            None | Some((_, Exposure::Hidden)) => false,
            Some(_) if confinement.has_login_in(path) => false,
            Some(_) if kind == ToolKind::Read => true,
            // Git runs what its hooks and config name, later and outside any sandbox.
            Some((top, Exposure::Writable)) => {
                !path.iter().skip(top.iter().count()).any(|part| part.eq_ignore_ascii_case(".git"))
            }
            Some(_) => false,
        }
    };
    !is_beyond(turn, kind)
        && match kind {
            // A request that names no path cannot be shown to stay inside.
            ToolKind::Read | ToolKind::Edit => !paths.is_empty() && paths.iter().all(is_allowed),
            // No one can judge a command by its text; the sandbox holds it.
            ToolKind::Execute => true,
            ToolKind::Think | ToolKind::Fetch | ToolKind::Other => false,
        }
}
