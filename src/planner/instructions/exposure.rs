//! Sorts the notes and skills outside the project by how the sandbox can show them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::planner::finder::{PathFinder, outermost};
use crate::policy::notes::Notes;
use crate::policy::places::is_within;
use crate::policy::tool_settings::git_config_without_credentials;
use crate::workspace::names;

const MOST_CHECKED_ENTRIES: usize = 20_000;

pub(in crate::planner) struct NoteExposure {
    /// Shown like `add_dir`, with masks on their secrets.
    pub masked: Vec<PathBuf>,
    /// Those in `unmaskable`, which hold no secret.
    pub plain: Vec<PathBuf>,
}

impl NoteExposure {
    /// Of a folder in `unmaskable` that would need a mask, only the notes themselves are shown.
    pub fn of(notes: &Notes, unmaskable: &[PathBuf], is_open: impl Fn(&Path) -> bool, finder: &mut PathFinder) -> Self {
        let spelled: BTreeSet<&PathBuf> = notes.places().collect();
        let mut places = finder.all_existing(spelled);
        places.sort();
        let mut exposure = Self { masked: Vec::new(), plain: Vec::new() };
        for place in places.into_iter().filter(|place| is_open(place)) {
            if !is_within(&place, unmaskable) {
                exposure.masked.push(place);
            } else if !is_within(&place, &exposure.plain) && needs_no_mask(&place, &is_open) {
                exposure.plain.push(place);
            }
        }
        Self { masked: outermost(exposure.masked), ..exposure }
    }
}

fn needs_no_mask(place: &Path, is_open: impl Fn(&Path) -> bool) -> bool {
    let is_plain = |path: &Path| {
        let names_login = |config: String| git_config_without_credentials(&config).is_some();
        let has_login = path.ends_with(".git/config") && std::fs::read_to_string(path).is_ok_and(names_login);
        let is_secret = path.strip_prefix(place).is_ok_and(|inside| names::looks_secret(place, inside));
        is_open(path) && !is_secret && !has_login
    };
    let mut entries = WalkDir::new(place).into_iter().flatten().enumerate();
    entries.all(|(seen, entry)| seen < MOST_CHECKED_ENTRIES && is_plain(entry.path()))
}
