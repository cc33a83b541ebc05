//! Writes a room's profile: the rules that every task has, and then its paths and ports.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::ports::MachinePort;
use crate::sandbox::rules::{Permit, Rules};

const BOTH_ROOMS: &str = include_str!("both.sb");
const AGENT: &str = include_str!("agent.sb");
const COMMANDS: &str = include_str!("commands.sb");
const CERTIFICATES: &str = include_str!("certificates.sb");

pub struct SeatbeltProfile {
    text: String,
    /// Paths travel as parameters, so that none needs escaping.
    parameters: Vec<PathBuf>,
}

impl SeatbeltProfile {
    /// `programs` says of some folders whether what they hold may be started.
    pub fn for_agent(rules: &Rules, programs: &BTreeMap<PathBuf, bool>) -> Self {
        let mut profile = Self::with_paths(&[AGENT, CERTIFICATES], rules);
        for folder in profile.writable_folders(rules) {
            profile.add(&format!("allow network-outbound (remote unix-socket {folder})"));
        }
        for (path, may_start) in programs {
            let folder = profile.filter("subpath", path);
            profile.add(&format!("{} process-exec file-map-executable {folder}", verb(*may_start)));
        }
        profile
    }

    pub fn for_commands(rules: &Rules, closed_ports: &BTreeSet<MachinePort>, has_proxy: bool) -> Self {
        let mut profile = Self::with_paths(if has_proxy { &[COMMANDS, CERTIFICATES] } else { &[COMMANDS] }, rules);
        // Runtimes list every folder above their own.
        let shown = rules.paths.iter().filter(|(_, permit)| **permit > Permit::Hidden);
        let above: BTreeSet<&Path> = shown.flat_map(|(path, _)| path.ancestors().skip(1)).collect();
        for folder in above {
            let folder = profile.filter("literal", folder);
            profile.add(&format!("allow file-read-data {folder}"));
        }

        // A rule that allows `localhost:*` is reported to outrank one that denies a port of it. So only denials
        // have filters here.
        let sockets = profile.writable_folders(rules).into_iter();
        let not_sockets: String =
            sockets.map(|folder| format!(" (require-not (remote unix-socket {folder}))")).collect();
        profile.add("allow network-outbound");
        profile.add(&format!(
            "deny network-outbound (require-all (require-not (remote ip \"localhost:*\")){not_sockets})"
        ));
        for MachinePort { transport, number } in closed_ports {
            profile.add(&format!("deny network-outbound (remote {transport} \"localhost:{number}\")"));
        }
        profile
    }

    /// For `sandbox-exec`, before the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text.clone().into()];
        for (index, path) in self.parameters.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{index}="));
            definition.push(path);
            arguments.push(definition);
        }
        arguments.push("--".into());
        arguments
    }

    fn with_paths(fixed_rules: &[&str], rules: &Rules) -> Self {
        let mut profile = Self { text: [BOTH_ROOMS, &fixed_rules.concat()].concat(), parameters: Vec::new() };
        for (path, permit) in &rules.paths {
            let around = path.parent().map_or(Permit::Hidden, |parent| rules.permit_at(parent));
            for (operation, least) in [("file-read*", Permit::Read), ("file-write*", Permit::Write)] {
                if (*permit >= least) != (around >= least) {
                    let folder = profile.filter("subpath", path);
                    profile.add(&format!("{} {operation} {folder}", verb(*permit >= least)));
                }
            }
        }
        for folder in pinned_folders(rules) {
            let folder = profile.filter("literal", folder);
            profile.add(&format!("deny file-write-unlink (require-all (vnode-type DIRECTORY) {folder})"));
        }
        for folder in profile.writable_folders(rules) {
            profile.add(&format!("allow network-bind network-inbound (local unix-socket {folder})"));
        }
        profile
    }

    /// A room's Unix sockets are there. Behind the machine's others are services that run programs.
    fn writable_folders(&mut self, rules: &Rules) -> Vec<String> {
        let writable = rules.paths.iter().filter(|(_, permit)| **permit == Permit::Write);
        writable.map(|(path, _)| self.filter("subpath", path)).collect()
    }

    fn filter(&mut self, kind: &str, path: &Path) -> String {
        let index = self.parameters.iter().position(|known| known == path).unwrap_or_else(|| {
            self.parameters.push(path.to_owned());
            self.parameters.len() - 1
        });
        format!("({kind} (param \"P{index}\"))")
    }

    fn add(&mut self, rule: &str) {
        self.text += &format!("({rule})\n");
    }
}

fn verb(is_allowed: bool) -> &'static str {
    if is_allowed { "allow" } else { "deny" }
}

/// Rules go by name, so renaming a folder would take what it holds out from under its rule.
fn pinned_folders(rules: &Rules) -> BTreeSet<&Path> {
    let folders = rules.paths.keys().flat_map(|path| path.ancestors());
    folders.filter(|folder| rules.permit_at(folder) == Permit::Write).collect()
}
