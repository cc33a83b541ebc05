//! DSH's tools, and which of them a task may have.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::policy::confinement::Confinement;
use crate::policy::{Turn, permission};
use crate::sandbox::Exposure;
use crate::task::{Access, ToolKind};

/// The tools that errand gives to a task. Any other could do anything.
const KNOWN: &[(&str, ToolKind)] = &[
    ("read", ToolKind::Read),
    ("read_image", ToolKind::Read),
    ("glob", ToolKind::Read),
    ("grep", ToolKind::Read),
    ("write", ToolKind::Edit),
    ("edit", ToolKind::Edit),
    ("str_replace_editor", ToolKind::Edit),
    ("bash", ToolKind::Execute),
    ("web_search", ToolKind::Fetch),
];

pub fn kind(name: &str) -> ToolKind {
    KNOWN.iter().find(|(known, _)| *known == name).map_or(ToolKind::Other, |(_, kind)| *kind)
}

pub fn within(turn: &Turn) -> Vec<&'static str> {
    KNOWN.iter().filter(|(_, kind)| !permission::is_beyond(turn, *kind)).map(|(name, _)| *name).collect()
}

/// The mode of DSH's own sandbox.
pub fn permission_mode(turn: &Turn) -> &'static str {
    if turn.access == Access::Write { "workspace-write" } else { "read-only" }
}

/// For the plugin: what the file tools may do under each path, where the deepest decides.
pub fn places(confinement: &Confinement) -> BTreeMap<&PathBuf, &'static str> {
    let right = |exposure: &Exposure| match exposure {
        Exposure::Hidden => "none",
        Exposure::Writable => "write",
        _ => "read",
    };
    let files = confinement.files.0.iter().map(|(path, exposure)| (path, right(exposure)));
    files.chain(confinement.login_places.iter().map(|path| (path, "login"))).collect()
}
