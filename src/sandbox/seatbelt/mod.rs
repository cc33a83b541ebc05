//! Seatbelt, on macOS. Its profiles are tested as text.
//!
//! It does not nest, so the supervisor starts the agent and each command under a profile of its own.

mod ports;
mod profile;
#[cfg(test)]
mod tests;
mod user_folders;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::private_settings::write_git_script;
use super::rules::{Permit, Reach, Rules};
use super::{Exposure, SandboxPlan};
use crate::host::{Environment, locate, process};
use ports::MachinePort;
use profile::SeatbeltProfile;
use user_folders::{SeatbeltRoom, UserFolders};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The disk that holds the users' files has this second name, inside the system's folder.
const DATA_VOLUME: &str = "/System/Volumes/Data";
/// git runs what a repository's config names, which a command may have written, and here it cannot be confined further.
const AGENTS_GIT: &str = "#!/bin/sh\necho 'git: errand runs it only for commands' >&2\nexit 127\n";
/// Java reaches 127.0.0.1 by an IPv6 address, which Seatbelt does not take for loopback.
const JAVA_ON_LOOPBACK: &str = "-Djava.net.preferIPv4Stack=true";

/// It fails inside another sandbox.
#[cfg(not(target_os = "linux"))]
pub fn probe() -> io::Result<()> {
    let rules = Rules { paths: [("/".into(), Permit::Read)].into(), reach: Reach::NetworkAndKeyring };
    let profile = SeatbeltProfile::for_agent(&rules, &BTreeMap::new());
    let output = under(&profile, &["/usr/bin/true".into()], &Environment::new(), Path::new("/")).output()?;
    if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())) }
}

/// What the sandboxes of this scratch directory keep outside it.
pub fn folders_outside(scratch: &Path) -> Vec<PathBuf> {
    UserFolders::of_this_user(scratch).map(|folders| folders.all().collect()).unwrap_or_default()
}

pub struct SeatbeltSandbox {
    folders: UserFolders,
    /// Found as the first command starts, when no server is the task's own yet.
    closed_ports: OnceLock<BTreeSet<MachinePort>>,
}

impl SeatbeltSandbox {
    /// `agents_git_folder` comes first on the agent's PATH.
    pub fn start(plan: &SandboxPlan, scratch: &Path, agents_git_folder: &Path) -> io::Result<Self> {
        Self::start_in(UserFolders::of_this_user(scratch)?, plan, agents_git_folder)
    }

    fn start_in(folders: UserFolders, plan: &SandboxPlan, agents_git_folder: &Path) -> io::Result<Self> {
        folders.create()?;
        if plan.commands.is_some() {
            write_git_script(agents_git_folder, AGENTS_GIT)?;
        }
        Ok(Self { folders, closed_ports: OnceLock::new() })
    }

    /// For the agent's room if the rules reach the keyring, and else for the commands'.
    pub fn wrap(
        &self,
        plan: &SandboxPlan,
        rules: &Rules,
        words: &[String],
        environment: &Environment,
        directory: &Path,
    ) -> io::Result<Command> {
        let mut environment = environment.clone();
        let profile = if rules.reach == Reach::NetworkAndKeyring {
            environment.extend(self.folders.variables(SeatbeltRoom::Agent));
            self.agent_profile(plan, rules)
        } else {
            environment.extend(self.folders.variables(SeatbeltRoom::Commands));
            let java_options = environment.entry("JAVA_TOOL_OPTIONS".into()).or_default();
            *java_options = format!("{JAVA_ON_LOOPBACK} {java_options}").trim_end().to_owned();
            self.command_profile(plan, rules)?
        };
        Ok(under(&profile, words, &environment, directory))
    }

    fn agent_profile(&self, plan: &SandboxPlan, rules: &Rules) -> SeatbeltProfile {
        let mut rules = self.with_system_paths(rules, SeatbeltRoom::Agent);
        // A renewed login is saved by the process itself, and not by the keychain's service.
        rules.paths.insert(plan.home.join("Library/Keychains"), Permit::Write);
        rules.paths.insert(self.folders.keychain_cache(), Permit::Write);
        rules.paths.insert("/Library/Keychains".into(), Permit::Read);

        let mut programs: BTreeMap<PathBuf, bool> = plan.project.0.keys().map(|path| (path.clone(), false)).collect();
        let installed = plan.agent.0.iter().filter(|(_, exposure)| **exposure == Exposure::ReadOnly);
        let in_project = installed.filter(|(path, _)| plan.project.shows(path));
        programs.extend(in_project.map(|(path, _)| (path.clone(), true)));
        // It bridges an agent to its tools. macOS names it by the link through which it was started.
        if let Some(errand) = locate::own_binary().and_then(|program| program.canonicalize().ok()) {
            rules.paths.insert(errand.clone(), Permit::Read);
            programs.insert(errand, true);
        }
        SeatbeltProfile::for_agent(&rules, &programs)
    }

    fn command_profile(&self, plan: &SandboxPlan, rules: &Rules) -> io::Result<SeatbeltProfile> {
        let listeners = &plan.commands.as_ref().ok_or_else(super::no_room_for_commands)?.listeners;
        let closed_ports = match self.closed_ports.get() {
            Some(known) => known,
            None => {
                let found = ports::closed_ports(listeners)?;
                self.closed_ports.get_or_init(|| found)
            }
        };
        let rules = self.with_system_paths(rules, SeatbeltRoom::Commands);
        Ok(SeatbeltProfile::for_commands(&rules, closed_ports, listeners.http.is_some()))
    }

    fn with_system_paths(&self, rules: &Rules, room: SeatbeltRoom) -> Rules {
        let mut rules = rules.clone();
        rules.paths.insert(DATA_VOLUME.into(), Permit::Hidden);
        rules.paths.extend(self.folders.of(room).map(|folder| (folder, Permit::Write)));
        rules
    }
}

fn under(profile: &SeatbeltProfile, words: &[String], environment: &Environment, directory: &Path) -> Command {
    let mut command = process::command(PROGRAM, environment, directory);
    command.args(profile.arguments()).args(words);
    command
}
