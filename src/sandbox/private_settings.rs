//! Without mounts, a file of settings cannot be replaced by its copy without credentials. It is closed instead, and
//! programs are led to the copy. git needs that most: it stops at any file that exists and cannot be read.

use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{CommandRoom, Exposure, SandboxPlan, View};
use crate::host::{self, Environment, locate};

const GIT_WRAPPER: &str = include_str!("git-wrapper.sh");
/// Their defaults lie in the user's HOME.
const NO_PERSONAL_GIT_FILES: &str = "[core]\nexcludesFile = /dev/null\nattributesFile = /dev/null\n";

pub struct PrivateSettings {
    /// Both rooms read it, and neither writes it.
    pub folder: PathBuf,
    /// The scratch directory, which holds that folder.
    scratch: PathBuf,
}

impl PrivateSettings {
    pub fn write(plan: &SandboxPlan, masks: &View, folder: PathBuf, scratch: &Path) -> io::Result<Self> {
        std::fs::create_dir(&folder)?;
        let mut git = String::new();
        let mut npm = "";
        for (path, text) in texts(&plan.agent) {
            if is_git_settings(path) {
                git += text;
            } else if path.ends_with(".npmrc") {
                npm = text;
            }
        }
        std::fs::write(folder.join("gitconfig"), git + NO_PERSONAL_GIT_FILES)?;
        std::fs::write(folder.join("npmrc"), npm)?;

        let search_path = plan.commands.as_ref().and_then(|room| room.environment.get("PATH"));
        if texts(masks).next().is_some()
            && let Some(git) = search_path.and_then(|search_path| locate::real_program("git", search_path))
        {
            write_git_wrapper(&folder, &git, masks)?;
        }
        Ok(Self { folder, scratch: scratch.to_owned() })
    }

    /// The agent keeps the user's HOME, where its login is.
    pub fn add_agent_variables(&self, environment: &mut Environment) {
        for (name, file) in [("GIT_CONFIG_GLOBAL", "gitconfig"), ("NPM_CONFIG_USERCONFIG", "npmrc")] {
            environment.entry(name.into()).or_insert(self.folder.join(file).to_string_lossy().into_owned());
        }
        self.put_git_on_path(environment, self.folder.join("bin"));
        self.put_git_on_path(environment, self.agents_git_folder());
    }

    pub fn add_command_variables(&self, environment: &mut Environment) {
        self.put_git_on_path(environment, self.folder.join("bin"));
    }

    pub fn agents_git_folder(&self) -> PathBuf {
        self.folder.join("agent-bin")
    }

    fn put_git_on_path(&self, environment: &mut Environment, folder: PathBuf) {
        if folder.exists()
            && let Some(search_path) = environment.get_mut("PATH")
        {
            // What errand has put ahead of the agent's PATH, such as a git that it withholds, stays there.
            let is_ahead = |entry: &Path| entry.starts_with(&self.scratch) && !entry.starts_with(&self.folder);
            let folder = folder.to_string_lossy();
            let mut entries: Vec<&str> = search_path.split(':').collect();
            let ahead = entries.iter().take_while(|entry| is_ahead(Path::new(entry))).count();
            entries.insert(ahead, &folder);
            *search_path = entries.join(":");
        }
    }
}

/// Mirrors each repository whose config holds credentials: the config without them, among links to all the rest.
fn write_git_wrapper(folder: &Path, git: &Path, masks: &View) -> io::Result<()> {
    for (config, text) in texts(masks).filter(|(path, _)| path.ends_with("config")) {
        let Some(repository) = config.parent() else { continue };
        let mirror = folder.join("mirrors").join(repository.strip_prefix("/").unwrap_or(repository));
        std::fs::create_dir_all(&mirror)?;
        std::fs::write(mirror.join("config"), text)?;
        // A submodule's mirror goes below `modules`, which therefore must not lead to the real folder.
        for entry in repository.read_dir()?.flatten().filter(|entry| entry.path() != *config) {
            if !texts(masks).any(|(other, _)| other.starts_with(entry.path())) {
                symlink(entry.path(), mirror.join(entry.file_name()))?;
            }
        }
    }
    let script = GIT_WRAPPER.replace("{git}", &quote(git)?).replace("{mirrors}", &quote(&folder.join("mirrors"))?);
    write_git_script(&folder.join("bin"), &script)
}

pub fn write_git_script(folder: &Path, script: &str) -> io::Result<()> {
    std::fs::create_dir(folder)?;
    std::fs::write(folder.join("git"), script)?;
    std::fs::set_permissions(folder.join("git"), PermissionsExt::from_mode(0o755))
}

pub fn quote(path: &Path) -> io::Result<String> {
    shlex::try_quote(&path.to_string_lossy()).map(String::from).map_err(io::Error::other)
}

/// A login shell's /etc/profile sets PATH anew, and the user's own profile is not there to mend it.
pub fn login_profiles(environment: &Environment, home: &Path) -> Vec<(PathBuf, String)> {
    let Some(Ok(path)) = environment.get("PATH").map(|path| shlex::try_quote(path)) else { return Vec::new() };
    [".profile", ".zprofile"].map(|name| (home.join(name), format!("export PATH={path}\n"))).into()
}

/// Gives the private HOME the tools' settings, and links to all that the room shows of the real one.
pub fn furnish_home(plan: &SandboxPlan, room: &CommandRoom, environment: &Environment, home: &Path) -> io::Result<()> {
    // An earlier sandbox of the task has done it, and commands may have left links here since.
    if home.read_dir()?.next().is_some() {
        return Ok(());
    }
    let mut shown = View::default();
    let spelled = plan.spellings.iter().flat_map(|spelling| host::links_along(spelling));
    let links: Vec<PathBuf> = spelled.map(|(link, _)| link).collect();
    shown.show(&links, &Exposure::ReadOnly);
    let shown = shown.with(&plan.project).with(&room.view);
    let mut linked: Vec<&Path> = Vec::new();
    for (path, exposure) in &shown.0 {
        let Ok(inside) = path.strip_prefix(&plan.home) else { continue };
        if *path == plan.home || *exposure == Exposure::Hidden || linked.iter().any(|folder| path.starts_with(folder)) {
            continue;
        }
        let place = home.join(inside);
        std::fs::create_dir_all(place.parent().unwrap_or(home))?;
        match exposure {
            Exposure::Text(text) if is_git_settings(path) => {
                std::fs::write(place, without_closed_excludes(text, &room.view))?
            }
            Exposure::Text(text) => std::fs::write(place, text)?,
            _ => symlink(path, place)?,
        }
        linked.push(path);
    }
    for (file, text) in login_profiles(environment, home) {
        // The user may have named their own, to which a link then leads.
        if !file.is_symlink() {
            std::fs::write(file, text)?;
        }
    }
    Ok(())
}

fn texts(view: &View) -> impl Iterator<Item = (&PathBuf, &str)> {
    view.0.iter().filter_map(|(path, exposure)| match exposure {
        Exposure::Text(text) => Some((path, text.as_str())),
        _ => None,
    })
}

fn is_git_settings(path: &Path) -> bool {
    path.ends_with(".gitconfig") || path.ends_with("git/config")
}

/// A path from `~` leads into the private HOME, where a file that is not shown is merely missing.
fn without_closed_excludes(settings: &str, view: &View) -> String {
    let is_closed = |line: &&str| {
        let Some((key, value)) = line.split_once('=') else { return false };
        let file = Path::new(value.trim().trim_matches('"'));
        key.trim().eq_ignore_ascii_case("excludesfile") && file.is_absolute() && !view.shows(file)
    };
    settings.split_inclusive('\n').filter(|line| !is_closed(line)).collect()
}
