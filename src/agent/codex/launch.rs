//! What planning adds to Codex's command line. Codex reads the user's settings by itself.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use toml_edit::InlineTable;

use super::project_rules;
use crate::agent::authorities::{self, Authorities};
use crate::agent::npm::{self, PROCESSOR, SYSTEM};
use crate::agent::{Launcher, Situation};
use crate::host;
use crate::policy::VendorSetup;
use crate::task::Result;
use crate::task::limits::LINE_BYTES;

/// Where Codex looks for certificates, in this order, before it comes to Debian's `/usr/lib/ssl`.
const OPENSSL_HOMES: [&str; 6] = [
    "/var/ssl",
    "/usr/share/ssl",
    "/usr/local/ssl",
    "/usr/local/openssl",
    "/usr/local/etc/openssl",
    "/usr/local/share",
];

/// At each turn Codex runs `git status` by itself, which runs the repository's filters.
/// `lsb_release` only names the system in a header, and takes a tenth of Codex's start.
const WITHHELD: [&str; 2] = ["git", "lsb_release"];

pub fn setup(situation: &Situation) -> Result<VendorSetup> {
    let mut setup = VendorSetup {
        program: situation.program.and_then(|program| behind_npm_launcher(&program.path)),
        package: situation.program.and_then(|program| standalone_package(&program.path)),
        args: situation.directory.map(distrust).into_iter().collect(),
        // Leaves Codex no environment of its own, so that its tools have nowhere to run but the one that errand adds.
        env: [("CODEX_EXEC_SERVER_URL".into(), "none".into())].into(),
        withheld: WITHHELD.map(String::from).into(),
        files: situation.deny_scope.as_ref().map(project_rules::copies).transpose()?.unwrap_or_default(),
        ..VendorSetup::default()
    };
    // `SSL_CERT_FILE` would make Codex take another TLS library, so the short bundle lies where it looks first.
    if let Some(authorities) = Authorities::unless_chosen(&[], situation, &setup).filter(|_| finds_machines_folder()) {
        setup.room_files.insert(Path::new(OPENSSL_HOMES[0]).join("cert.pem"), authorities.short_bundle());
    }
    Ok(setup)
}

fn finds_machines_folder() -> bool {
    let has_own = |home: &&str| ["certs", "cert.pem"].iter().any(|name| Path::new(home).join(name).exists());
    let debians = Path::new("/usr/lib/ssl/certs").read_link();
    !OPENSSL_HOMES.iter().any(has_own) && debians.is_ok_and(|folder| folder == Path::new(authorities::FOLDER))
}

/// The launch's command, without the app-server's arguments.
pub fn program_words(launcher: &Launcher) -> Vec<String> {
    launcher.words.iter().take_while(|word| *word != "app-server").cloned().collect()
}

/// Runs another of Codex's subcommands. The supervisor reaps it with the agent, so only its output tells how it went.
pub async fn printed_by(launcher: &Launcher, arguments: impl IntoIterator<Item = String>) -> io::Result<Vec<u8>> {
    let mut words = program_words(launcher);
    words.extend(arguments);
    let mut command = launcher.command(&words)?;
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let stdout = OwnedFd::from(command.spawn()?.stdout.expect("it was piped"));
    let mut printed = Vec::new();
    pipe::Receiver::from_owned_fd(stdout)?.take(LINE_BYTES as u64).read_to_end(&mut printed).await?;
    Ok(printed)
}

/// The launch's program, unless it is a script or starts another.
pub fn unwrapped_program(launcher: &Launcher) -> Option<String> {
    let [program] = program_words(launcher).try_into().ok()?;
    let mut start = [0; 2];
    File::open(&program).ok()?.read_exact(&mut start).ok()?;
    (&start != b"#!").then_some(program)
}

/// A wrapper or a shim may need the network or set a login, and so is not for the commands' room. Each Codex that
/// starts leaves a link to its real program in its home.
pub fn behind_wrapper(launcher: &Launcher, codex_home: Option<&Path>) -> Vec<String> {
    let newest_program = || {
        let links = host::matching(codex_home?, "tmp/arg0*/*/apply_patch");
        let newest = links.max_by_key(|link| link.symlink_metadata().and_then(|found| found.modified()).ok())?;
        newest.canonicalize().ok()?.into_os_string().into_string().ok()
    };
    newest_program().map_or_else(|| program_words(launcher), |program| vec![program])
}

/// Codex loads a trusted repository's settings and MCP servers as it starts, and writes a repository
/// that it has no verdict on into the user's config as trusted. Any folder above may be the repository.
fn distrust(directory: &Path) -> String {
    let verdict = InlineTable::from_iter([("trust_level", "untrusted")]);
    let projects: InlineTable =
        directory.ancestors().map(|folder| (folder.to_string_lossy().into_owned(), verdict.clone())).collect();
    format!("-cprojects={projects}")
}

/// Codex's own installer puts `rg` in a folder beside `bin`.
fn standalone_package(program: &Path) -> Option<PathBuf> {
    let program = program.canonicalize().ok()?;
    let package = program.parent()?.parent()?;
    package.join("codex-path").is_dir().then(|| package.to_owned())
}

fn behind_npm_launcher(program: &Path) -> Option<PathBuf> {
    let target = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-musl" };
    let native = format!("@openai/codex-{SYSTEM}-{PROCESSOR}/vendor/{}-{target}/bin/codex", std::env::consts::ARCH);
    npm::behind_launcher(program, "@openai/codex", "bin/codex.js", &native)
}
