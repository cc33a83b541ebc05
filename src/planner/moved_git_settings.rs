//! The files of git's settings that variables name. The sandbox has neither the variables nor the files.

use std::path::Path;

use crate::host::Environment;
use crate::policy::git_settings::{GLOBAL_FILE, SYSTEM_FILE};
use crate::policy::tool_settings::GIT_SETTINGS;
use crate::sandbox::{Exposure, View};
use crate::task::text;

/// Puts what they say, without credentials, around the sandbox's `~/.gitconfig`, in git's own order.
pub(super) fn add_to(settings: &mut View, home: &Path, ambient: &Environment) {
    let read = |variable: &str| {
        // A relative path would lead into the project.
        let file = ambient.get(variable).map(Path::new).filter(|file| file.is_absolute() && file.is_file())?;
        Some(GIT_SETTINGS.without_credentials(&text::decode(&std::fs::read(file).ok()?).0))
    };
    let system = read(SYSTEM_FILE).unwrap_or_default();
    let global = read(GLOBAL_FILE).unwrap_or_default();
    if system.is_empty() && global.is_empty() {
        return;
    }
    let place = home.join(".gitconfig");
    let usual = match settings.0.get(&place) {
        Some(Exposure::Text(text)) => text.as_str(),
        _ => "",
    };
    let joined = format!("{system}{usual}{global}");
    settings.0.insert(place, Exposure::Text(joined));
}
