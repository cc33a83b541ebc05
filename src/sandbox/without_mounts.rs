//! The two rooms under Landlock or Seatbelt, which can forbid a path but not replace it.
//!
//! In an external sandbox, the rooms have their own variables, HOME and temporary folder, and nothing more.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::SystemTime;

use futures::future::BoxFuture;

use super::private_settings::{self, PrivateSettings};
use super::rules::{Permit, Reach, Rules};
use super::seatbelt::SeatbeltSandbox;
use super::{Backend, CommandRoom, Exposure, PathGate, RoomSockets, Sandbox, SandboxPlan, View};
use crate::host::supervised::SupervisedProcesses;
use crate::host::{self, Environment, process};

pub struct RuleSandbox {
    plan: SandboxPlan,
    folder: PathBuf,
    own_program: PathBuf,
    settings: PrivateSettings,
    masks: View,
    /// Landlock grants a folder with a mask in it entry by entry, and so knows no file that came later.
    folder_times: Vec<Option<SystemTime>>,
    server_arguments: OnceLock<Vec<OsString>>,
    seatbelt: Option<SeatbeltSandbox>,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "Seatbelt can hold no call"))]
    gate: Option<PathGate>,
}

impl RuleSandbox {
    pub fn start(plan: SandboxPlan, folder: PathBuf, masks: View, gate: Option<PathGate>) -> io::Result<Self> {
        let folder_times = folder_times(&plan.project, &masks);
        let scratch = folder.parent().unwrap_or(&folder);
        let settings_folder = folder.join(format!("settings-{}", host::random_id()));
        let settings = PrivateSettings::write(&plan, &masks, settings_folder, scratch)?;
        let own_program = host::locate::own_binary().ok_or(io::ErrorKind::NotFound)?.to_owned();
        let start_seatbelt = || SeatbeltSandbox::start(&plan, scratch, &settings.agents_git_folder());
        let seatbelt = (plan.backend == Backend::Seatbelt).then(start_seatbelt).transpose()?;
        let server_arguments = OnceLock::new();
        let sandbox =
            Self { plan, folder, own_program, settings, masks, folder_times, server_arguments, seatbelt, gate };
        if let Some(room) = &sandbox.plan.commands {
            let environment = sandbox.command_environment(room);
            private_settings::furnish_home(&sandbox.plan, room, &environment, &sandbox.folder.join("home"))?;
            #[cfg(target_os = "linux")]
            if sandbox.plan.backend == Backend::Landlock {
                let limits = super::landlock::agents_git::GitLimits { rules: sandbox.command_rules(room), environment };
                limits.install(&sandbox.settings.agents_git_folder(), &sandbox.own_program)?;
            }
        }
        Ok(sandbox)
    }

    fn rules(&self, view: &View, reach: Reach) -> Rules {
        let mut rules = Rules { paths: Default::default(), reach };
        for (path, exposure) in self.plan.project.with(view).0 {
            let permit = match exposure {
                Exposure::Hidden | Exposure::Text(_) => Permit::Hidden,
                Exposure::ReadOnly | Exposure::Throwaway | Exposure::Copy(_) => Permit::Read,
                Exposure::Writable | Exposure::Copied => Permit::Write,
            };
            rules.paths.insert(path, permit);
        }
        for (path, mask) in &self.masks.0 {
            rules.paths.insert(path.clone(), if *mask == Exposure::ReadOnly { Permit::Read } else { Permit::Hidden });
        }
        rules.paths.insert(self.folder.join("tmp"), Permit::Write);
        rules.paths.insert(self.settings.folder.clone(), Permit::Read);
        rules
    }

    fn command_rules(&self, room: &CommandRoom) -> Rules {
        let mut rules = self.rules(&room.view, if room.shares_network { Reach::Network } else { Reach::Nothing });
        rules.paths.insert(self.folder.join("home"), Permit::Write);
        rules
    }

    fn command_environment(&self, room: &CommandRoom) -> Environment {
        let mut environment = room.environment.clone();
        environment.retain(|name, _| !name.starts_with("XDG_"));
        for (variable, name, java_property) in [("HOME", "home", "user.home"), ("TMPDIR", "tmp", "java.io.tmpdir")] {
            let folder = self.folder.join(name).to_string_lossy().into_owned();
            // Java looks at neither variable.
            *environment.entry("JAVA_TOOL_OPTIONS".into()).or_default() += &format!(" \"-D{java_property}={folder}\"");
            environment.insert(variable.into(), folder);
        }
        self.settings.add_command_variables(&mut environment);
        environment
    }

    fn wrap(
        &self,
        rules: &Rules,
        words: &[String],
        environment: &Environment,
        directory: &Path,
    ) -> io::Result<Command> {
        if let Some(seatbelt) = &self.seatbelt {
            return seatbelt.wrap(&self.plan, rules, words, environment, directory);
        }
        match self.plan.backend {
            #[cfg(target_os = "linux")]
            Backend::Landlock => {
                let command = process::command_line(words, environment, directory);
                super::landlock::wrap(command, rules, environment, self.gate.clone())
            }
            Backend::External => Ok(process::command_line(words, environment, directory)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

impl Sandbox for RuleSandbox {
    fn agent_command(&self, words: &[String], environment: &Environment, directory: &Path) -> io::Result<Command> {
        let mut rules = self.rules(&self.plan.agent, Reach::NetworkAndKeyring);
        rules.paths.insert(self.own_program.clone(), Permit::Read);
        if self.plan.backend == Backend::Landlock {
            // Landlock could keep a path read-only only by forbidding new files beside it, and the agent has no broker.
            // errand's permission check guards `.git` from its file tools, and the agent holds them to its deny rules.
            let shown = self.plan.project.with(&self.plan.agent);
            let is_in_writable = |path: &Path| {
                let around = path.parent().and_then(|folder| shown.around(folder));
                around.is_some_and(|(_, exposure)| exposure.keeps_changes())
            };
            rules.paths.retain(|path, permit| *permit != Permit::Read || !is_in_writable(path));
        }
        let mut environment = environment.clone();
        self.settings.add_agent_variables(&mut environment);
        self.wrap(&rules, words, &environment, directory)
    }

    fn command(&self, words: &[String]) -> io::Result<Command> {
        let room = self.plan.commands.as_ref().ok_or_else(super::no_room_for_commands)?;
        self.wrap(&self.command_rules(room), words, &self.command_environment(room), &room.directory)
    }

    fn agents_server(&self, words: &[String]) -> io::Result<Command> {
        let _ = self.server_arguments.set(words.iter().skip(1).map(OsString::from).collect());
        self.command(words)
    }

    /// The room has no processes of its own here, so its commands are known by their HOME.
    fn end_commands(&self) -> BoxFuture<'_, io::Result<()>> {
        let mark = format!("HOME={}", self.folder.join("home").display());
        SupervisedProcesses::with_variable(mark).kill_all_but(self.server_arguments.get().map(Vec::as_slice));
        Box::pin(async { Ok(()) })
    }

    fn real_shell(&self) -> PathBuf {
        "/bin/sh".into()
    }

    fn own_program(&self) -> PathBuf {
        self.own_program.clone()
    }

    fn refresh<'a>(&'a self, masks: &'a View) -> BoxFuture<'a, io::Result<bool>> {
        Box::pin(async { Ok(self.masks == *masks && self.folder_times == folder_times(&self.plan.project, masks)) })
    }

    fn room_sockets(&self) -> BoxFuture<'_, io::Result<Option<RoomSockets>>> {
        Box::pin(async { Ok(None) })
    }
}

fn folder_times(project: &View, masks: &View) -> Vec<Option<SystemTime>> {
    let folders = masks.0.keys().flat_map(|mask| mask.ancestors().skip(1)).filter(|folder| project.shows(folder));
    folders.map(|folder| folder.metadata().and_then(|found| found.modified()).ok()).collect()
}
