//! Finds the user's toolchains, package caches and tool settings, wherever they are installed.

use std::path::{Path, PathBuf};

use super::finder::{PathFinder, entries, links_in, outermost};
use crate::config::Paths;
use crate::host::shims::ShimFolder;
use crate::host::{self, Environment};
use crate::policy::places::{self, is_within};
use crate::policy::tool_settings::{self, FALLBACK_GIT_SETTINGS, TOOL_SETTINGS, with_pnpm_store};
use crate::policy::toolchains::{
    self, BUILD_CACHE_VARIABLES, BUILD_CACHES, BroadFolders, INSTALLED_SECRETS, TOOLCHAIN_VARIABLES, TOOLCHAINS,
    XCODE_LINKS,
};
use crate::sandbox::{Exposure, View};
use crate::task::text;
use crate::workspace::names;

/// Unlike the rest of the system, it is full of links to what people have installed elsewhere.
const LOCAL_PROGRAMS: &str = "/usr/local/bin";

pub(super) struct ToolchainSearch<'a> {
    /// That of commands.
    pub environment: &'a Environment,
    pub paths: &'a Paths,
    pub system: &'a [PathBuf],
    pub broad: &'a BroadFolders<'a>,
}

pub(super) struct InstalledTools {
    pub toolchains: Vec<PathBuf>,
    pub build_caches: Vec<PathBuf>,
    /// What [`ToolchainSearch::secrets_in`] finds in the toolchains.
    pub secrets: Vec<PathBuf>,
    /// It has found them.
    pub finder: PathFinder,
}

impl ToolchainSearch<'_> {
    pub fn installed_tools(&self) -> InstalledTools {
        let mut finder = PathFinder::default();
        let toolchains = self.toolchains(&mut finder);
        let build_caches = outermost(self.usual(BUILD_CACHES, BUILD_CACHE_VARIABLES, &mut finder));
        InstalledTools { secrets: self.secrets_in(&toolchains), toolchains, build_caches, finder }
    }

    fn toolchains(&self, finder: &mut PathFinder) -> Vec<PathBuf> {
        let mut found = self.usual(TOOLCHAINS, TOOLCHAIN_VARIABLES, finder);
        found.extend(self.xcode(finder));
        let on_path = finder.all_existing(self.listed_in("PATH"));
        let own_folders: Vec<&PathBuf> = on_path
            .iter()
            .filter(|folder| !is_within(folder, self.system) || *folder == Path::new(LOCAL_PROGRAMS))
            .collect();
        for folder in &own_folders {
            if !is_within(folder, &found) && !is_within(folder, self.system) {
                found.extend(self.installation(&folder.join("program")));
            }
        }
        for folder in own_folders.iter().filter(|folder| !folder.ends_with("shims") && !folder.ends_with(".bin")) {
            for link in links_in(folder).filter(|link| leaves_its_folder(link)) {
                let Ok(program) = link.canonicalize() else { continue };
                if !is_within(&program, &found) && !is_within(&program, self.system) && program.is_file() {
                    finder.existing(&link);
                    found.push(self.own_files(program));
                }
            }
        }
        for shims in own_folders.iter().filter(|folder| folder.ends_with("shims")) {
            found.extend(self.version_manager(shims, finder));
        }
        outermost(found)
    }

    /// The one in use, which may have any name and place.
    fn xcode(&self, finder: &mut PathFinder) -> Vec<PathBuf> {
        let selected = XCODE_LINKS.iter().map(PathBuf::from).chain(self.listed_in("DEVELOPER_DIR"));
        let folders = finder.all_existing(selected);
        let applications = folders.iter().filter_map(|folder| toolchains::application_around(folder));
        let is_new = |application: &&Path| !is_within(application, self.system) && !self.broad.contains(application);
        applications.filter(is_new).map(Path::to_owned).collect()
    }

    /// For one in an unusual place: the folder that holds its shims and its installs, and its own program.
    fn version_manager(&self, shims: &Path, finder: &mut PathFinder) -> Vec<PathBuf> {
        // pyenv and rbenv are installed as repositories.
        let is_own = |folder: &Path| !folder.join(".git").exists() || folder.join("versions").is_dir();
        let data = shims.parent().filter(|folder| !self.broad.contains(folder) && is_own(folder));
        let manager = ShimFolder::read(shims).manager(self.environment.get("PATH").map_or("", String::as_str));
        let program = manager.and_then(|manager| finder.existing(&manager.program));
        data.map(Path::to_owned).into_iter().chain(program.map(|program| self.own_files(program))).collect()
    }

    /// The Python that a project's environment was made from, which may be on no PATH. A repository could link to
    /// anything, so it counts only with a standard library.
    pub fn python_of(&self, folder: &Path, finder: &mut PathFinder) -> Option<PathBuf> {
        let link =
            [".venv", "venv"].iter().map(|name| folder.join(name).join("bin/python")).find(|link| link.exists())?;
        let program = link.canonicalize().ok().filter(|program| !is_within(program, self.system))?;
        let installation = self.installation(&program)?;
        if !entries(&installation.join("lib")).any(|version| version.path().join("os.py").is_file()) {
            return None;
        }
        finder.existing(&link);
        Some(installation)
    }

    pub fn settings(&self, has_mounts: bool, finder: &mut PathFinder) -> View {
        let mut view = View::default();
        for (entry, format) in TOOL_SETTINGS {
            let file = places::moved(entry, &[self.environment], self.paths);
            let whole = std::fs::read(&file).ok().map(|bytes| text::decode(&bytes).0.to_string());
            // The system's own stay as they are unless they hold credentials.
            if is_within(&file, self.system) && !whole.as_deref().is_some_and(tool_settings::has_credentials) {
                continue;
            }
            let own = whole.map(|text| format.without_credentials(&text));
            let text = match FALLBACK_GIT_SETTINGS {
                (fallback_entry, fallback) if fallback_entry == *entry => {
                    Some(format!("{fallback}{}", own.unwrap_or_default()))
                }
                // Without mounts, the user's store could only be read.
                _ if has_mounts => with_pnpm_store(entry, own, &self.pnpm_store()),
                _ => own,
            };
            // The file takes the place of a link that leads to it.
            if let Some(text) = text
                && let Some(folder) = file.parent().and_then(|folder| finder.resolved(folder))
            {
                view.0.insert(folder.join(file.file_name().unwrap_or_default()), Exposure::Text(text));
            }
        }
        view
    }

    /// What people keep beside their programs: a `.env` next to a script, or a token in a toolchain's own settings.
    pub fn secrets_in(&self, toolchains: &[PathBuf]) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for toolchain in toolchains {
            let files = entries(toolchain).chain(entries(&toolchain.join("bin")));
            let suspects = files.filter(|file| names::is_secret_file_name(&file.file_name().to_string_lossy()));
            found.extend(suspects.map(|file| file.path()));
            // It holds packages by the hundred, and no tool's settings.
            if !toolchain.ends_with("node_modules") {
                found.extend(INSTALLED_SECRETS.iter().flat_map(|pattern| host::matching(toolchain, pattern)));
            }
        }
        found.retain(|file| file.is_file());
        found.iter().filter_map(|file| file.canonicalize().ok()).collect()
    }

    /// The file that git's settings name for what it ignores everywhere.
    pub fn git_ignore_files(&self, settings: &View, finder: &mut PathFinder) -> Vec<PathBuf> {
        let named = settings.0.values().filter_map(|exposure| match exposure {
            Exposure::Text(text) => tool_settings::git_ignore_file(text),
            _ => None,
        });
        finder
            .all_existing(named.map(|file| self.paths.expand(file)))
            .into_iter()
            .filter(|file| file.is_file())
            .collect()
    }

    fn pnpm_store(&self) -> PathBuf {
        let usual = || places::moved("~/.local/share/pnpm", &[self.environment], self.paths);
        self.listed_in("PNPM_HOME").find(|home| home.is_absolute()).unwrap_or_else(usual).join("store")
    }

    /// The folders that these variables list, unless one is too much to show.
    pub fn named_by<'v>(&self, variables: impl Iterator<Item = &'v str>, finder: &mut PathFinder) -> Vec<PathBuf> {
        let mut found = finder.all_existing(variables.flat_map(|name| self.listed_in(name)));
        found.retain(|path| {
            !self.broad.contains(path) && !["/dev", "/proc"].iter().any(|special| path.starts_with(special))
        });
        found
    }

    /// As much around a program as is its own: never a repository, or a folder that others share.
    pub fn installation(&self, program: &Path) -> Option<PathBuf> {
        let is_own = |folder: &&Path| {
            let is_prefix = Some(*folder) != program.parent() && !folder.ends_with("node_modules");
            let has_libraries = || ["lib", "libexec"].iter().any(|name| folder.join(name).is_dir());
            !self.broad.contains(folder) && !folder.join(".git").exists() && (!is_prefix || has_libraries())
        };
        toolchains::installation_candidates(program).find(is_own).map(Path::to_owned)
    }

    fn usual(&self, listed: &[&str], variables: &[&str], finder: &mut PathFinder) -> Vec<PathBuf> {
        let mut found =
            finder.all_existing(listed.iter().map(|entry| places::moved(entry, &[self.environment], self.paths)));
        found.retain(|path| !self.paths.home.starts_with(path));
        found.extend(self.named_by(variables.iter().copied(), finder));
        found
    }

    fn listed_in(&self, variable: &str) -> impl Iterator<Item = PathBuf> {
        self.environment.get(variable).into_iter().flat_map(std::env::split_paths)
    }

    /// A linked program may lie among anything, as in `~/Downloads`. Installers use hidden folders, or known names.
    fn own_files(&self, program: PathBuf) -> PathBuf {
        let Some(folder) = self.installation(&program) else { return program };
        let is_in_plain_sight =
            folder.strip_prefix(self.broad.home).is_ok_and(|inside| !inside.to_string_lossy().starts_with('.'));
        let is_for_programs = program.parent() != Some(&folder) || folder.ends_with("bin") || folder.ends_with("shims");
        if is_in_plain_sight && !is_for_programs { program } else { folder }
    }
}

fn leaves_its_folder(link: &Path) -> bool {
    link.read_link().is_ok_and(|target| target.iter().count() > 1)
}
