//! Finds what an agent's own process needs: its state, its program, and the files that its settings name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::finder::{PathFinder, links_in};
use super::toolchains::ToolchainSearch;
use crate::config::{Paths, Provider};
use crate::host::locate::{self, Program};
use crate::host::{self, Environment};
use crate::policy::VendorSetup;
use crate::policy::confinement::AgentPlaces;
use crate::policy::notes::Notes;
use crate::policy::places::{self, NAME_SERVICES, is_within};

/// The endings of files in which agents keep settings, instructions, plugins and logins.
pub const SETTINGS_ENDINGS: &[&str] =
    &[".json", ".jsonc", ".toml", ".yaml", ".yml", ".md", ".txt", ".env", ".rules", ".js", ".ts"];
/// In a config, a path starts with one of these or has the ending of a file of settings.
const PATH_STARTS: &[&str] = &["/", "~/", "./", "../", "file:"];
/// A config may also name what a tool keeps writing to.
const DATA_ENDINGS: &[&str] = &[".log", ".jsonl", ".db", ".sqlite", ".sqlite3"];
/// A longer script is a program of its own.
const WRAPPER_BYTES: u64 = 8192;

pub(super) struct AgentSearch<'a> {
    pub provider: &'a Provider,
    pub program: Option<&'a Program>,
    pub setup: &'a VendorSetup,
    pub notes: &'a Notes,
    pub ambient: &'a Environment,
    pub private: &'a [PathBuf],
    pub toolchains: &'a ToolchainSearch<'a>,
}

impl AgentSearch<'_> {
    pub fn places(&self, finder: &mut PathFinder) -> AgentPlaces {
        let mut state: Vec<PathBuf> =
            self.listed(&self.provider.state_dirs).iter().filter_map(|path| finder.resolved(path)).collect();
        let copied = finder.all_existing(self.listed(&self.provider.copied_files));
        let borrowed = finder.all_existing(self.listed(&self.provider.readable_dirs));
        let mut named = self.named(&[&state[..], &borrowed].concat(), finder);
        // A dotfile manager keeps the real files elsewhere. One may be a login, which the agent must be able to renew.
        let linked = finder.all_existing(state.iter().chain(&borrowed).flat_map(|folder| links_in(folder)));
        for path in linked.into_iter().filter(|path| !self.toolchains.broad.home.starts_with(path)) {
            if path.is_file() { state.push(path) } else { named.push(path) }
        }
        state.retain(|path| !copied.contains(path));
        let search_path = self
            .provider
            .env
            .get("PATH")
            .or(self.program.map(|program| &program.search_path))
            .cloned()
            .unwrap_or_default();
        AgentPlaces {
            state: super::finder::outermost(state),
            copied,
            borrowed,
            installation: self.installation(finder),
            named,
            search_path,
            withheld: self.setup.withheld.clone(),
            has_hooks: self.setup.has_hooks,
            room_files: self.setup.room_files.clone(),
        }
    }

    fn listed(&self, entries: &[String]) -> Vec<PathBuf> {
        places::listed(entries, self.provider, self.ambient, self.toolchains.paths)
    }

    /// The program, its `node` and whatever its command names, each with the folders that are its own.
    fn installation(&self, finder: &mut PathFinder) -> Vec<PathBuf> {
        let Some(program) = self.program else { return Vec::new() };
        let node = locate::on_path("node", &program.search_path);
        let arguments = self.provider.command.iter().skip(1).chain(&self.provider.args);
        let named = arguments
            .map(|word| PathBuf::from(word.split_once("=/").map_or(word.clone(), |(_, path)| format!("/{path}"))));
        let mut files: Vec<PathBuf> =
            [program.path.clone()].into_iter().chain(self.setup.program.clone()).chain(node).chain(named).collect();
        let wrapped: Vec<PathBuf> =
            files.iter().flat_map(|file| programs_named_in(file, self.toolchains.paths)).collect();
        files.extend(wrapped);
        let mut found = Vec::new();
        for path in finder.all_existing(files.into_iter().chain(self.setup.package.clone())) {
            if path.is_file() && !self.private.contains(&path) {
                found.push(self.toolchains.installation(&path).unwrap_or(path));
            } else if path.is_dir() && !self.toolchains.broad.contains(&path) {
                found.push(path);
            }
        }
        super::finder::outermost(found)
    }

    /// Of what settings and variables name, only files count. Among the folders are all of the user's projects.
    fn named(&self, own: &[PathBuf], finder: &mut PathFinder) -> Vec<PathBuf> {
        let paths = self.toolchains.paths;
        let watched = self.listed(&self.provider.watched_settings);
        let in_settings = watched.iter().flat_map(|file| paths_named_in(file, paths));
        let is_given = |name: &String| self.provider.names(name) || self.provider.keep_env.contains(name);
        let given =
            self.ambient.iter().filter(|(name, _)| is_given(name)).chain(&self.provider.env).chain(&self.setup.env);
        // A helper's variable holds a whole command line.
        let words = given.flat_map(|(_, value)| shlex::split(value).into_iter().flatten().chain([value.clone()]));
        let in_variables = words.map(|word| paths.home.join(paths.expand(word.replace("$HOME", "~"))));
        let files = in_settings.chain(in_variables).filter(|path| path.is_file());

        let mut named = finder.all_existing(files);
        named.retain(|file| is_within(file, own) || !is_within(file, self.private));
        let scripts = named.iter().filter(|file| has_ending(&file.to_string_lossy(), &[".js", ".mjs", ".ts"]));
        let installations: Vec<PathBuf> = scripts.filter_map(|script| self.toolchains.installation(script)).collect();
        named.extend(installations);
        named.extend(finder.all_existing(&watched));
        named.extend(finder.all_existing(&self.setup.settings_files));
        named.extend(finder.all_existing(self.notes.places_of_agents_own()));
        named.extend(finder.all_existing(NAME_SERVICES));
        if self.provider.keep_env.iter().any(|name| name == host::BUS_VARIABLE) {
            named.extend(finder.all_existing(host::session_bus(self.ambient)));
        }
        named.sort();
        named
    }
}

/// The interpreter of a script, and the programs that it starts by their paths, as a wrapper does.
fn programs_named_in(script: &Path, paths: &Paths) -> Vec<PathBuf> {
    let is_short =
        script.is_absolute() && script.metadata().is_ok_and(|found| found.is_file() && found.len() <= WRAPPER_BYTES);
    let source = if is_short { std::fs::read_to_string(script).unwrap_or_default() } else { String::new() };
    let Some(source) = source.strip_prefix("#!") else { return Vec::new() };
    let words = source.lines().filter_map(shlex::split).flatten();
    let named = words.map(|word| paths.expand(word.replace("$HOME", "~").replace("${HOME}", "~")));
    named.filter(|path| path.is_absolute() && which::which(path).is_ok()).collect()
}

/// Whatever in a config could be a path, such as that of a key or of instructions. Which keys take
/// paths differs by agent and release, so the caller passes over what is no file's name.
fn paths_named_in(config: &Path, paths: &Paths) -> BTreeSet<PathBuf> {
    let source = config.is_file().then(|| std::fs::read_to_string(config).ok()).flatten().unwrap_or_default();
    let values = source.split(['"', '\'', '{', '}', ',', '#', '\n']).filter_map(|piece| piece.rsplit(": ").next());
    let is_path =
        |value: &str| PATH_STARTS.iter().any(|start| value.starts_with(start)) || has_ending(value, SETTINGS_ENDINGS);
    let names = values.map(str::trim).filter(|value| is_path(value) && !has_ending(value, DATA_ENDINGS));
    names.map(|name| config.with_file_name("").join(paths.expand(name.trim_start_matches("file:")))).collect()
}

pub fn has_ending(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
