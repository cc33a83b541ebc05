//! Seatbelt, on macOS. Its profile is tested, but this has never run there.

use std::ffi::OsString;
use std::process::Command;

use super::rules::{Permit, Reach, Rules};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(allow default)
(deny file-read-data file-write* lsopen appleevent-send job-creation)
(allow file-read-data (vnode-type DIRECTORY))
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny network-outbound (remote unix-socket))
"#;
const NETWORK: &str = "(allow network-outbound (literal \"/private/var/run/mDNSResponder\"))\n";
const NO_NETWORK: &str = "(deny network*)\n";
const NO_KEYCHAIN: &str = "(deny mach-lookup (global-name \"com.apple.SecurityServer\"))\n";
/// A refreshed login is saved by the process itself, not by the keychain's service.
const KEYCHAIN: &str =
    "(allow file-read-data file-write* (regex #\"/Library/Keychains/\" #\"^/private/var/folders/.*/C/mds/\"))\n";

/// It fails inside another sandbox.
#[cfg(not(target_os = "linux"))]
pub fn probe() -> std::io::Result<()> {
    let rules = Rules { paths: [("/".into(), Permit::Read)].into(), reach: Reach::Nothing };
    let start = crate::host::process::command(PROGRAM, &Default::default(), "/".as_ref());
    let output = wrap(start, &rules).arg("/usr/bin/true").output()?;
    if output.status.success() { Ok(()) } else { Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr))) }
}

/// Paths travel as parameters, so that none needs escaping.
pub fn wrap(mut command: Command, rules: &Rules) -> Command {
    for (index, path) in rules.paths.keys().enumerate() {
        let mut parameter = OsString::from(format!("-DP{index}="));
        parameter.push(path);
        command.arg(parameter);
    }
    command.arg("-p").arg(profile(rules));
    command
}

/// The last line that matches wins.
fn profile(rules: &Rules) -> String {
    let mut profile = BASE.to_owned();
    profile += if rules.reach == Reach::Nothing { NO_NETWORK } else { NETWORK };
    profile += if rules.reach == Reach::NetworkAndKeyring { KEYCHAIN } else { NO_KEYCHAIN };
    for (index, permit) in rules.paths.values().enumerate() {
        let verb = |least: Permit| if *permit >= least { "allow" } else { "deny" };
        let place = format!("(subpath (param \"P{index}\"))");
        profile += &format!(
            "({} file-read-data {place})\n({} file-write* {place})\n",
            verb(Permit::Read),
            verb(Permit::Write)
        );
    }
    profile
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::host::{Environment, process};

    #[test]
    fn deeper_paths_come_later_and_stay_out_of_the_profile() {
        let paths = [
            ("/a \"b\"", Permit::Write),
            ("/a \"b\"/.git", Permit::Read),
            ("/a \"b\"/.ssh", Permit::Hidden),
            ("/t", Permit::Write),
        ];
        let rules = Rules { paths: paths.map(|(path, permit)| (path.into(), permit)).into(), reach: Reach::Nothing };
        let command = wrap(process::command(PROGRAM, &Environment::new(), Path::new("/")), &rules);
        let arguments: Vec<_> = command.get_args().map(|argument| argument.to_string_lossy()).collect();
        insta::assert_snapshot!(arguments.join("\n"), @r#"
        -DP0=/a "b"
        -DP1=/a "b"/.git
        -DP2=/a "b"/.ssh
        -DP3=/t
        -p
        (version 1)
        (allow default)
        (deny file-read-data file-write* lsopen appleevent-send job-creation)
        (allow file-read-data (vnode-type DIRECTORY))
        (allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
        (deny network-outbound (remote unix-socket))
        (deny network*)
        (deny mach-lookup (global-name "com.apple.SecurityServer"))
        (allow file-read-data (subpath (param "P0")))
        (allow file-write* (subpath (param "P0")))
        (allow file-read-data (subpath (param "P1")))
        (deny file-write* (subpath (param "P1")))
        (deny file-read-data (subpath (param "P2")))
        (deny file-write* (subpath (param "P2")))
        (allow file-read-data (subpath (param "P3")))
        (allow file-write* (subpath (param "P3")))
        "#);
    }

    #[test]
    fn an_agent_keeps_its_network_and_its_keychain() {
        let profile = profile(&Rules { paths: Default::default(), reach: Reach::NetworkAndKeyring });
        assert_eq!(profile, [BASE, NETWORK, KEYCHAIN].concat());
    }
}
