//! Which files errand may read for an agent. A repository's links and imports reach only what the task does.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::pattern::SKILL_FILE;
use crate::planner::{Planner, project};
use crate::policy::deny_rules::{DenyPatterns, RuledPath};
use crate::policy::hidden::HiddenPaths;
use crate::policy::places::{self, SYSTEM, SYSTEM_SECRETS, is_within};
use crate::policy::spec::{Candidate, TaskSpec};
use crate::workspace::names;

const PROSE_ENDINGS: [&str; 4] = ["md", "mdc", "markdown", "txt"];

/// Who has named a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NoteTrust<'a> {
    /// The user, at a place where the agent reads it without errand's help.
    ReadByAgent,
    User,
    /// Whoever made this folder above the project.
    Above(&'a Path),
    Project,
}

/// Most tasks have few notes or none, so each fact is looked up when it is first needed.
pub(super) struct NoteBounds<'a> {
    planner: &'a Planner<'a>,
    spec: &'a TaskSpec,
    candidate: &'a Candidate,
    /// `None` for a task that sees no project.
    directory: Option<&'a Path>,
    root: Option<&'a Path>,
    turned_off: Vec<GlobMatcher>,
    /// `None` if they are broken, for which the task is refused later.
    rules: OnceCell<Option<DenyPatterns>>,
    hidden: OnceCell<HiddenPaths>,
    shown: OnceCell<Vec<PathBuf>>,
}

impl<'a> NoteBounds<'a> {
    pub fn new(
        planner: &'a Planner<'a>,
        spec: &'a TaskSpec,
        candidate: &'a Candidate,
        directory: Option<&'a Path>,
        turned_off: &[String],
    ) -> Self {
        let globs = turned_off.iter().filter_map(|glob| GlobBuilder::new(glob).literal_separator(true).build().ok());
        Self {
            planner,
            spec,
            candidate,
            directory,
            root: directory.map(|directory| project::root(directory, &planner.context.paths.home)),
            turned_off: globs.map(|glob| glob.compile_matcher()).collect(),
            rules: OnceCell::new(),
            hidden: OnceCell::new(),
            shown: OnceCell::new(),
        }
    }

    /// Why a file, which leads to `real`, must be left out.
    pub fn objection(&self, path: &Path, real: &Path, trust: NoteTrust) -> Option<&'static str> {
        if trust == NoteTrust::ReadByAgent {
            return None;
        }
        let either = |test: &dyn Fn(&Path) -> bool| test(path) || (real != path && test(real));
        let is_prose = real.extension().is_some_and(|ending| PROSE_ENDINGS.iter().any(|known| ending == *known));
        // The user's own notes lie beside their logins.
        let may_be_hidden = trust == NoteTrust::User && is_prose;
        let is_within_reach = match trust {
            NoteTrust::ReadByAgent | NoteTrust::User => true,
            NoteTrust::Above(folder) => (is_prose && real.starts_with(folder)) || self.is_shown(real),
            NoteTrust::Project => self.is_shown(real),
        };
        if either(&|file| self.turned_off.iter().any(|glob| glob.is_match(file))) {
            Some("the agent's settings turn it off")
        } else if either(&|file| !self.caller_may_read(file)) {
            Some("the caller may not read it")
        } else if !is_within_reach {
            Some("it leads out of what the task may read; `add_dir` can open that")
        } else if either(&|file| self.is_denied(file)) {
            Some("a deny rule forbids reading it")
        } else if self.looks_secret(real) || (!may_be_hidden && self.is_hidden(real)) {
            Some("it may hold a secret")
        } else {
            None
        }
    }

    pub fn caller_may_read(&self, path: &Path) -> bool {
        self.planner.caller.may_read(path)
    }

    pub fn is_in_project(&self, real: &Path) -> bool {
        self.root.is_some_and(|root| real.starts_with(root)) && self.is_shown(real)
    }

    /// What the sandbox must show of a file outside the project.
    pub fn places_of_file(&self, path: &Path, real: &Path) -> Vec<PathBuf> {
        let is_open = self.is_shown(real) && !self.is_hidden(real);
        if is_open { Vec::new() } else { vec![path.to_owned()] }
    }

    /// Likewise for a skill of the user's, with its scripts and the link by which it was found in `collection`.
    pub fn places_of_skill(&self, path: &Path, real: &Path, collection: &Path) -> Vec<PathBuf> {
        // A skill that is one file has no folder, unless a dotfile manager mirrors the collection.
        let is_mirrored = path.parent().and_then(Path::file_name) == real.parent().and_then(Path::file_name);
        let own_folders =
            [path, real].into_iter().filter(|file| is_mirrored || file.ends_with(SKILL_FILE)).filter_map(Path::parent);
        let holds_no_login = |folder: &&Path| {
            folder.canonicalize().is_ok_and(|real| {
                let is_whole = project::is_shown_whole(&real, &self.planner.context.paths.home);
                is_whole && !self.hidden().0.iter().any(|hidden| hidden.starts_with(&real))
            })
        };
        let mut folders: Vec<&Path> = own_folders.chain([collection]).collect();
        folders.retain(holds_no_login);
        folders.into_iter().chain([real]).map(Path::to_owned).collect()
    }

    fn is_shown(&self, real: &Path) -> bool {
        is_within(real, self.shown())
    }

    /// The project, and what the user has added.
    fn shown(&self) -> &[PathBuf] {
        let look_up = || {
            let Some(root) = self.root else { return Vec::new() };
            let context = self.planner.context;
            let provider = &self.candidate.provider;
            let mut folders = places::listed(&provider.add_dir, provider, &context.ambient, &context.paths);
            folders.extend(self.spec.options.add_dir.iter().cloned().chain([root.to_owned()]));
            let system: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
            let real_folders = folders.iter().filter_map(|folder| folder.canonicalize().ok());
            real_folders.flat_map(|folder| project::parts(&folder, &context.paths.home, &system)).collect()
        };
        self.shown.get_or_init(look_up)
    }

    fn is_denied(&self, file: &Path) -> bool {
        let rules = self.rules.get_or_init(|| self.planner.deny_rules(self.spec, self.candidate).ok()?.compile().ok());
        rules.as_ref().is_none_or(|rules| rules.forbids_reading(RuledPath::File(file)))
    }

    /// A place that is shown shows through a hidden folder around it.
    fn is_hidden(&self, real: &Path) -> bool {
        let open = self.shown().iter().map(PathBuf::as_path).chain(self.directory);
        let innermost = open.filter(|place| real.starts_with(place)).max();
        self.hidden().hides(real, innermost.unwrap_or(Path::new("/")), self.root)
    }

    fn hidden(&self) -> &HiddenPaths {
        self.hidden.get_or_init(|| {
            let HiddenPaths(mut paths) = self.planner.hidden_paths();
            paths.extend(SYSTEM_SECRETS.iter().map(PathBuf::from));
            paths.push(self.planner.context.paths.workspaces.clone());
            HiddenPaths(paths)
        })
    }

    /// The sandbox masks such a file only if git ignores it. The agent can open one that is tracked.
    fn looks_secret(&self, real: &Path) -> bool {
        let around = self.directory.into_iter().chain(self.root).find(|folder| real.starts_with(folder));
        let start = around.unwrap_or(Path::new("/"));
        let inside = real.strip_prefix(start).unwrap_or(real);
        inside.iter().any(|name| name == ".git") || names::looks_secret(start, inside)
    }
}
