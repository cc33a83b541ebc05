//! Why user namespaces do not work on this Linux, and the commands that allow them.

use std::io;
use std::path::{Path, PathBuf};

use super::Shortfall;

const APPARMOR_SETTING: &str = "kernel.apparmor_restrict_unprivileged_userns";
/// Each closes user namespaces when it is zero. Beside it is a usual value.
const CLOSING_SETTINGS: &[(&str, &str)] =
    &[("user.max_user_namespaces", "65536"), ("kernel.unprivileged_userns_clone", "1")];
const DOCKER_OPTIONS: &str =
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";
const PODMAN_OPTIONS: &str = "--security-opt unmask=ALL";

#[derive(Debug, PartialEq)]
pub enum NamespaceObstacle {
    OldKernel,
    Setting { name: &'static str, usual: &'static str },
    Container { engine: &'static str, options: &'static str },
    AppArmor { program: PathBuf },
    Unknown(String),
}

impl NamespaceObstacle {
    /// `failure` is how an attempt to use them has failed.
    pub fn find(failure: &io::Error) -> Self {
        Self::find_under(Path::new("/"), failure, std::env::current_exe().unwrap_or_default())
    }

    fn find_under(root: &Path, failure: &io::Error, program: PathBuf) -> Self {
        let setting = |name: &str| {
            let file = root.join("proc/sys").join(name.replace('.', "/"));
            std::fs::read_to_string(file).unwrap_or_default().trim().to_owned()
        };
        let release: Vec<u32> = setting("kernel.osrelease").split('.').map_while(|part| part.parse().ok()).collect();
        if let [major, minor, ..] = release[..]
            && (major, minor) < (5, 12)
        {
            Self::OldKernel
        } else if let Some(&(name, usual)) = CLOSING_SETTINGS.iter().find(|(name, _)| setting(name) == "0") {
            Self::Setting { name, usual }
        } else if root.join(".dockerenv").exists() {
            Self::Container { engine: "docker", options: DOCKER_OPTIONS }
        } else if root.join("run/.containerenv").exists() {
            Self::Container { engine: "podman", options: PODMAN_OPTIONS }
        } else if setting(APPARMOR_SETTING) == "1" {
            Self::AppArmor { program }
        } else {
            Self::Unknown(failure.to_string())
        }
    }

    /// All but what is missing.
    pub(super) fn in_words(&self) -> Shortfall {
        let words = |why: &str, remedy: &str, commands: Vec<String>| Shortfall {
            cause: format!("user namespaces do not work here, since {why}"),
            missing: Vec::new(),
            remedy: remedy.into(),
            commands,
        };
        match self {
            Self::OldKernel => words(
                "this Linux is older than 5.12",
                "For the full sandbox, install a newer kernel. Under WSL2, run `wsl --update` in Windows.",
                Vec::new(),
            ),
            Self::Setting { name, usual } => words(
                &format!("{name} is 0"),
                "To turn the full sandbox on, run:",
                vec![
                    format!("echo '{name} = {usual}' | sudo tee /etc/sysctl.d/99-errand.conf"),
                    "sudo sysctl -p /etc/sysctl.d/99-errand.conf".into(),
                ],
            ),
            Self::Container { engine, options } => words(
                "this container forbids them",
                "To turn the full sandbox on, start the container with these options, which loosen its own limits. \
                 In a dev container they go under `runArgs`.",
                vec![format!("{engine} run {options} IMAGE")],
            ),
            Self::AppArmor { program } => words(
                "AppArmor allows them only to programs with a profile",
                "To turn the full sandbox on, run these, and then restart errand's parents:",
                vec![
                    format!("echo {} | sudo tee /etc/apparmor.d/errand", quote(&apparmor_profile(program))),
                    "sudo apparmor_parser -r /etc/apparmor.d/errand".into(),
                ],
            ),
            Self::Unknown(failure) => words(
                &format!("an attempt fails with \"{failure}\""),
                "For the full sandbox, run errand outside any other sandbox, where this command works:",
                vec!["unshare --map-root-user --mount --pid --fork --mount-proc true".into()],
            ),
        }
    }
}

fn apparmor_profile(program: &Path) -> String {
    let mut pattern = String::new();
    for letter in program.to_string_lossy().chars() {
        if "\\\"*?[]{}^".contains(letter) {
            pattern.push('\\');
        }
        pattern.push(letter);
    }
    format!("abi <abi/4.0>, profile errand \"{pattern}\" flags=(unconfined) {{ userns, }}")
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).expect("a path has no NUL").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(files: &[(&str, &str)]) -> String {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [("proc/sys/kernel/osrelease", "6.8.0-41-generic")].iter().chain(files) {
            let file = root.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, format!("{text}\n")).unwrap();
        }
        let failure = io::Error::from_raw_os_error(libc::EPERM);
        let found = NamespaceObstacle::find_under(root.path(), &failure, "/home/me/my tools/errand".into()).in_words();
        format!("{}\n{}", found.cause, found.commands.join("\n"))
    }

    #[test]
    fn each_system_gets_its_own_commands() {
        let ubuntu = ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1");
        let systems = [
            advice(&[ubuntu]),
            advice(&[ubuntu, (".dockerenv", "")]),
            advice(&[("run/.containerenv", "")]),
            advice(&[("proc/sys/kernel/unprivileged_userns_clone", "0")]),
            advice(&[("proc/sys/kernel/osrelease", "5.10.102.1-microsoft-standard-WSL2")]),
            advice(&[]),
        ];
        insta::assert_snapshot!(systems.join("\n\n"), @"");
    }
}
