//! Finds the instruction files and skills that the bare agent would read, at the places that its manifest names.

mod bounds;
mod collector;
mod exposure;
mod git_index;
mod markdown;
mod nested;
mod pattern;

use std::path::{Path, PathBuf};

use super::{Planner, project};
use crate::agent;
use crate::config::{InstructionName, InstructionSources};
use crate::policy::notes::{NoteOwner, Notes};
use crate::policy::places::{self, is_within};
use crate::policy::spec::{Candidate, TaskSpec};
use crate::task::{Access, Result};
use bounds::{NoteBounds, NoteTrust};
use collector::{NoteCollector, NoteOrigin};
pub(super) use exposure::NoteExposure;
use pattern::{PatternMatches, PatternSearch};

const MOST_NESTED_FOLDERS: usize = 1_000;

impl Planner<'_> {
    pub(super) fn notes(&self, spec: &TaskSpec, candidate: &Candidate, diff: Option<&str>) -> Result<Notes> {
        if spec.thread.purpose().is_history_query() {
            return Ok(Notes::default());
        }
        let sources = match self.deny_scope(spec, candidate) {
            Some(scope) => agent::instruction_sources(&scope)?,
            None => candidate.provider.instructions.clone(),
        };
        let directory = spec.directory().filter(|_| candidate.access > Access::None && !spec.place.is_blank());
        let bounds = NoteBounds::new(self, spec, candidate, directory, &sources.turned_off);
        let mut search = NoteSearch {
            planner: self,
            candidate,
            sources: &sources,
            patterns: PatternSearch::default(),
            collector: NoteCollector::new(bounds, &sources, &self.context.paths),
        };
        search.users_files();
        search.users_skills();
        if let Some(directory) = directory {
            search.project(directory);
        }
        Ok(Notes::choose(search.collector.into_notes(), sources.max_bytes, spec, candidate.access, diff))
    }
}

struct NoteSearch<'a> {
    planner: &'a Planner<'a>,
    candidate: &'a Candidate,
    sources: &'a InstructionSources,
    patterns: PatternSearch,
    collector: NoteCollector<'a>,
}

impl NoteSearch<'_> {
    fn users_files(&mut self) {
        let read_by_agent = self.listed(&self.sources.read_by_agent);
        for name in &self.sources.user_files {
            for file in first_found(name, |choice| self.users_matches(choice).into_iter().flat_map(|(_, files)| files))
            {
                let trust = if is_within(&file, &read_by_agent) { NoteTrust::ReadByAgent } else { NoteTrust::User };
                self.collector.add_file(&file, &NoteOrigin::of_user(trust));
            }
        }
    }

    fn users_skills(&mut self) {
        for pattern in &self.sources.user_skills {
            for (folder, files) in self.users_matches(pattern) {
                files.iter().for_each(|file| self.collector.add_skill(file, Some(&folder)));
            }
        }
    }

    /// From the outermost folder inwards, so that the nearest notes have the last word.
    fn project(&mut self, directory: &Path) {
        let root = project::root(directory, &self.planner.context.paths.home);
        let mut way_down: Vec<&Path> = directory.ancestors().collect();
        way_down.reverse();
        let git_folder = super::project::git_folder(root);
        for folder in way_down {
            if folder.starts_with(root) {
                let origin = NoteOrigin::of_project(folder, NoteTrust::Project);
                let mut files = self.project_files(folder);
                files.extend(self.sources.configured_files.iter().flat_map(|name| self.matches(folder, name)));
                files.iter().for_each(|file| self.collector.add_file(file, &origin));
                self.project_skills(folder);
            } else if self.sources.above {
                // A linked work tree inside its main one has its own version of the files that git tracks.
                let is_main_work_tree = git_folder.starts_with(folder.join(".git/worktrees"));
                let is_checked_out = |file: &Path| file.strip_prefix(folder).is_ok_and(|name| root.join(name).exists());
                for file in self.project_files(folder) {
                    if !(is_main_work_tree && is_checked_out(&file)) {
                        self.collector.add_file(&file, &NoteOrigin::of_project(folder, NoteTrust::Above(folder)));
                    }
                }
            }
        }
        if self.sources.below {
            self.below(root, directory);
        }
    }

    /// The bare agent reads these when it first touches their folder.
    fn below(&mut self, root: &Path, directory: &Path) {
        let files = self.sources.project_files.iter().flat_map(InstructionName::choices);
        let mut names: Vec<&str> =
            files.chain(&self.sources.project_skills).filter_map(|pattern| pattern.split('/').next()).collect();
        names.sort_unstable();
        names.dedup();
        let found = nested::folders_holding(&names, root, directory);
        for folder in found.folders.iter().take(MOST_NESTED_FOLDERS) {
            if self.collector.is_part_of_skill(folder) {
                continue;
            }
            let origin = NoteOrigin::of_project(folder, NoteTrust::Project).only_for_its_folder();
            self.project_files(folder).iter().for_each(|file| self.collector.add_file(file, &origin));
            self.project_skills(folder);
        }
        let names = names.join(", ");
        if found.folders.len() > MOST_NESTED_FOLDERS {
            self.collector.add_unsearched(directory, NoteOwner::Project, format!("files by the names {names}"));
        } else if !found.is_complete {
            let untracked = format!("files that git does not track, by the names {names}");
            self.collector.add_unsearched(directory, NoteOwner::Project, untracked);
        }
    }

    fn project_files(&mut self, folder: &Path) -> Vec<PathBuf> {
        let names = self.sources.project_files.iter();
        names.flat_map(|name| first_found(name, |choice| self.matches(folder, choice))).collect()
    }

    fn project_skills(&mut self, folder: &Path) {
        for pattern in &self.sources.project_skills {
            self.matches(folder, pattern).iter().for_each(|file| self.collector.add_skill(file, None));
        }
    }

    /// Each place at which the pattern starts, with its files.
    fn users_matches(&mut self, pattern: &str) -> Vec<(PathBuf, Vec<PathBuf>)> {
        let (start, wildcards) = pattern::split(pattern);
        let mut places = self.listed(&[start.into()]);
        // A variable may hold several folders.
        if start.starts_with('$') && !places.iter().any(|place| place.exists()) {
            let lists: Vec<String> = places.iter().map(|place| place.to_string_lossy().into_owned()).collect();
            places = lists.iter().flat_map(|list| list.split(',')).map(|place| place.trim().into()).collect();
            places.retain(|place| place.is_absolute());
        }
        places.into_iter().map(|place| (place.clone(), self.search(&place, wildcards, NoteOwner::User))).collect()
    }

    fn matches(&mut self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let (start, wildcards) = pattern::split(pattern);
        self.search(&folder.join(start), wildcards, NoteOwner::Project)
    }

    fn search(&mut self, start: &Path, wildcards: &str, owner: NoteOwner) -> Vec<PathBuf> {
        let PatternMatches { files, is_complete } = self.patterns.files(start, wildcards);
        if !is_complete {
            self.collector.add_unsearched(start, owner, format!("files that match {wildcards}"));
        }
        files
    }

    fn listed(&self, entries: &[String]) -> Vec<PathBuf> {
        let context = self.planner.context;
        places::listed(entries, &self.candidate.provider, &context.ambient, &context.paths)
    }
}

/// The files of the first choice that has any. An empty file gives way to the next.
fn first_found<F: IntoIterator<Item = PathBuf>>(
    name: &InstructionName,
    mut find: impl FnMut(&str) -> F,
) -> Vec<PathBuf> {
    let has_text = |file: &PathBuf| file.metadata().is_ok_and(|found| found.len() > 0);
    let mut found = name.choices().iter().map(|choice| find(choice).into_iter().filter(has_text).collect::<Vec<_>>());
    found.find(|files| !files.is_empty()).unwrap_or_default()
}
