//! Keeps an agent and its helpers from starting a version manager's shim, which the task's repository steers.
//!
//! Each folder of shims gets a stand-in in the scratch directory, with the same names in it. They all link
//! to one script, which asks the manager from the home directory. That runs in the agent's sandbox.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::agent::Start;
use crate::host::Environment;
use crate::host::shims::{self, ShimFolder};

const SCRIPT: &str = include_str!("stand-in.sh");
const SCRIPT_NAME: &str = ".script";

/// Puts stand-ins in the place of the shims on the agent's PATH, and of its own program if that is one.
pub fn replace_shims(start: &Start, arguments: &mut [String], environment: &mut Environment) -> io::Result<()> {
    let user_path = environment.get("PATH").cloned().unwrap_or_default();
    let shimmed_program = arguments.first_mut().filter(|program| shims::is_shim(Path::new(program)));
    let mut folders: Vec<PathBuf> = std::env::split_paths(&user_path).filter(|path| shims::holds_shims(path)).collect();
    folders.extend(shimmed_program.as_ref().and_then(|program| Path::new(program).parent()).map(Path::to_owned));
    folders.sort();
    folders.dedup();
    if folders.is_empty() {
        return Ok(());
    }

    let stand_ins = StandIns::create(start, &folders, &user_path)?;
    if let Some(program) = shimmed_program {
        *program = stand_ins.program(Path::new(program)).to_string_lossy().into_owned();
    }
    environment.insert("PATH".into(), stand_ins.search_path(&user_path)?);
    Ok(())
}

struct StandIns(Vec<StandIn>);

struct StandIn {
    path: PathBuf,
    original: ShimFolder,
}

impl StandIns {
    fn create(start: &Start, folders: &[PathBuf], user_path: &str) -> io::Result<Self> {
        let root = start.scratch.join("stand-ins");
        // An earlier agent of the task's route may have left some.
        let _ = fs::remove_dir_all(&root);
        let withheld = start.launch.confinement.sandbox.as_ref().map_or(&[][..], |plan| &plan.withheld);
        let mut stand_ins = Vec::new();
        for (number, folder) in folders.iter().enumerate() {
            let mut original = ShimFolder::read(folder);
            original.shims.retain(|name| !withheld.iter().any(|program| name == program.as_str()));
            let stand_in = StandIn { path: root.join(format!("{number}-bin")), original };
            let script = script(&stand_in.original, &root, &start.empty_directory(), user_path)?;
            stand_in.write(&script)?;
            stand_ins.push(stand_in);
        }
        Ok(Self(stand_ins))
    }

    fn of(&self, folder: &Path) -> Option<&StandIn> {
        self.0.iter().find(|stand_in| stand_in.original.path == folder)
    }

    fn program(&self, shim: &Path) -> PathBuf {
        let stand_in = shim.parent().and_then(|folder| self.of(folder)).expect("its folder was given one");
        stand_in.path.join(shim.file_name().unwrap_or_default())
    }

    fn search_path(&self, user_path: &str) -> io::Result<String> {
        let mut folders = Vec::new();
        for folder in std::env::split_paths(user_path) {
            match self.of(&folder) {
                Some(stand_in) if stand_in.original.has_other_programs => {
                    folders.extend([stand_in.path.clone(), folder])
                }
                Some(stand_in) => folders.push(stand_in.path.clone()),
                None => folders.push(folder),
            }
        }
        let joined = std::env::join_paths(folders).map_err(io::Error::other)?;
        Ok(joined.to_string_lossy().into_owned())
    }
}

impl StandIn {
    fn write(&self, script: &str) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        let file = self.path.join(SCRIPT_NAME);
        fs::write(&file, script)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o700))?;
        symlink(&self.original.path, self.path.join(".original"))?;
        self.original.shims.iter().try_for_each(|name| symlink(SCRIPT_NAME, self.path.join(name)))
    }
}

/// The script, after the variables that it needs.
fn script(folder: &ShimFolder, stand_ins: &Path, empty_directory: &Path, user_path: &str) -> io::Result<String> {
    let manager = folder.manager(user_path);
    let variables = [
        ("shim_folder", folder.path.to_string_lossy()),
        ("manager", manager.as_ref().map(|manager| manager.program.to_string_lossy()).unwrap_or_default()),
        ("subcommand", manager.as_ref().map(|manager| manager.subcommand.into()).unwrap_or_default()),
        ("user_path", user_path.into()),
        ("stand_ins", stand_ins.to_string_lossy()),
        ("empty_directory", empty_directory.to_string_lossy()),
    ];
    let mut script = String::from("#!/bin/sh\n");
    for (name, value) in variables {
        script += &assignment(name, &value)?;
    }
    Ok(script + SCRIPT)
}

fn assignment(name: &str, value: &str) -> io::Result<String> {
    let quoted = shlex::try_quote(value).map_err(io::Error::other)?;
    Ok(format!("{name}={quoted}\n"))
}
