//! Finds the files that a pattern names, with a bound on the work: a repository's links may lead anywhere.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use crate::planner::finder::entries;

pub(super) const SKILL_FILE: &str = "SKILL.md";
const MOST_ENTRIES_FOR_ONE: usize = 5_000;
const MOST_ENTRIES_FOR_ALL: usize = 20_000;

/// The start without wildcards, and the rest.
pub(super) fn split(pattern: &str) -> (&str, &str) {
    let Some(wildcard) = pattern.find(['*', '?', '[']) else { return (pattern, "") };
    match pattern[..wildcard].rfind('/') {
        Some(slash) => (&pattern[..slash.max(1)], &pattern[slash + 1..]),
        None => ("", pattern),
    }
}

#[derive(Default)]
pub(super) struct PatternSearch {
    entries_seen: usize,
}

pub(super) struct PatternMatches {
    pub files: Vec<PathBuf>,
    pub is_complete: bool,
}

impl PatternSearch {
    pub fn files(&mut self, start: &Path, wildcards: &str) -> PatternMatches {
        let allowance = MOST_ENTRIES_FOR_ONE.min(MOST_ENTRIES_FOR_ALL - self.entries_seen);
        let mut walk = PatternWalk { files: Vec::new(), links: HashSet::new(), allowance, is_complete: true };
        if start.exists() {
            walk.follow(start, &wildcards.split_terminator('/').collect::<Vec<_>>());
        }
        self.entries_seen += allowance - walk.allowance;
        PatternMatches { files: walk.files, is_complete: walk.is_complete }
    }
}

struct PatternWalk {
    files: Vec<PathBuf>,
    /// Where the links that `**` has passed lead.
    links: HashSet<PathBuf>,
    allowance: usize,
    is_complete: bool,
}

impl PatternWalk {
    fn follow(&mut self, path: &Path, parts: &[&str]) {
        match parts {
            [] if path.is_file() => self.files.push(path.to_owned()),
            [] => {}
            ["**", rest @ ..] => {
                let found_before = self.files.len();
                self.follow(path, rest);
                // What lies in a skill's folder belongs to that skill.
                if rest == [SKILL_FILE] && self.files.len() > found_before {
                    return;
                }
                for entry in self.list(path) {
                    if self.may_enter(&entry) {
                        self.follow(&entry.path(), parts);
                    }
                }
            }
            [name, rest @ ..] if split(name).1.is_empty() => self.follow(&path.join(name), rest),
            [wildcard, rest @ ..] => {
                let names = glob::Pattern::new(wildcard).unwrap_or_default();
                for entry in self.list(path) {
                    if names.matches(&entry.file_name().to_string_lossy()) {
                        self.follow(&entry.path(), rest);
                    }
                }
            }
        }
    }

    fn list(&mut self, folder: &Path) -> Vec<DirEntry> {
        let mut listed: Vec<DirEntry> = entries(folder).take(self.allowance + 1).collect();
        self.is_complete &= listed.len() <= self.allowance;
        listed.truncate(self.allowance);
        self.allowance -= listed.len();
        listed.sort_by_cached_key(DirEntry::file_name);
        listed
    }

    fn may_enter(&mut self, entry: &DirEntry) -> bool {
        let name = entry.file_name();
        if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
            return false;
        }
        match entry.file_type() {
            Ok(kind) if kind.is_symlink() => {
                entry.path().canonicalize().is_ok_and(|real| real.is_dir() && self.links.insert(real))
            }
            kind => kind.is_ok_and(|kind| kind.is_dir()),
        }
    }
}
