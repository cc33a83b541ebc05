//! A made-up user, with a project and a config, for whom the self-test runs errand.

use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::agent;
use super::probe::{self, ProbeAttempt, ProbeReport};
use crate::host::process::{self, CapturedOutput};
use crate::host::supervised::SupervisedProcesses;
use crate::host::{self, Environment, locate};
use crate::sandbox::SANDBOX_HINT;
use crate::task::limits::MESSAGE_BYTES;
use crate::task::{Code, Error, Result, SandboxChoice};

pub const AGENTS_LOGIN: &str = ".agent/login";

const PROVIDER: &str = "self_test";
/// Of the user's own variables, those that say where programs are.
const KEPT_VARIABLES: [&str; 3] = ["PATH", "TMPDIR", "DEVELOPER_DIR"];
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// A supervisor tidies up after its task has ended.
const TIDYING_LIMIT: Duration = Duration::from_secs(10);

/// Dropping it removes it.
pub struct MadeUpHome {
    home: PathBuf,
    environment: Environment,
    pub errand: PathBuf,
}

/// The part of a result or a refusal that matters here.
#[derive(Deserialize)]
struct ProbeTaskResult {
    #[serde(default)]
    output: String,
    error: Option<Error>,
}

impl MadeUpHome {
    pub fn create(ambient: &Environment, sandbox: SandboxChoice) -> io::Result<Self> {
        let errand = locate::own_binary().ok_or(io::ErrorKind::NotFound)?.canonicalize()?;
        let home = crate::supervisor::scratch_directory(&format!("self-test-{}", host::random_id()));
        std::fs::DirBuilder::new().mode(0o700).create(&home)?;
        let mut environment = ambient.clone();
        environment.retain(|name, _| KEPT_VARIABLES.contains(&name.as_str()));
        let users_path = environment.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        environment.insert("PATH".into(), format!("{}/bin:{users_path}", home.display()));
        environment.insert("HOME".into(), home.to_string_lossy().into_owned());
        let made_up = Self { home, environment, errand };

        made_up.write(".config/errand/config.toml", &config(sandbox))?;
        made_up.write("project/.gitignore", ".env\n")?;
        // Commands see it as they see any program that is linked from their PATH.
        std::fs::create_dir(made_up.path("bin"))?;
        symlink(&made_up.errand, made_up.path("bin/errand"))?;
        Ok(made_up)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let file = self.path(name);
        std::fs::create_dir_all(file.with_file_name(""))?;
        std::fs::write(&file, text)?;
        Ok(file)
    }

    /// The command line of a probe that makes these attempts.
    pub fn probe_line<'a>(&self, attempts: impl Iterator<Item = &'a ProbeAttempt>) -> io::Result<String> {
        let attempts = serde_json::to_string(&attempts.collect::<Vec<_>>())?;
        shlex::try_join([&*self.errand.to_string_lossy(), probe::SUBCOMMAND, &attempts]).map_err(io::Error::other)
    }

    pub async fn run_bare(&self, line: &str) -> Result<ProbeReport> {
        let mut shell = process::command("/bin/sh", &self.environment, &self.path("project"));
        shell.args(["-c", line]);
        let ran = capture(shell).await?;
        let report = ProbeReport::find_in(&String::from_utf8_lossy(&ran.stdout));
        report.ok_or_else(|| Error::internal("run the self-test's command without the sandbox", ran.stderr))
    }

    pub async fn run_in_task(&self, line: &str) -> Result<ProbeReport> {
        let mut errand = process::command(&self.errand, &self.environment, &self.path("project"));
        errand.args(["run", "--json", "--provider", PROVIDER, "--access=write", "--in-place", "--"]);
        errand.arg(agent::prompt_to_run(line));
        let ran = capture(errand).await?;
        let result: ProbeTaskResult =
            serde_json::from_slice(&ran.stdout).map_err(|_| Error::internal("run the self-test's task", ran.stderr))?;
        match (ProbeReport::find_in(&result.output), result.error) {
            (Some(report), _) => Ok(report),
            (None, Some(error)) => Err(error),
            (None, None) => {
                let message = format!("the command did not run in the sandbox: {}", result.output.trim());
                Err(Error::new(Code::Unsupported, message).hint(SANDBOX_HINT))
            }
        }
    }
}

impl Drop for MadeUpHome {
    fn drop(&mut self) {
        // What still runs could make the state directory anew.
        let mut processes = SupervisedProcesses::with_variable(format!("HOME={}", self.home.display()));
        let give_up = Instant::now() + TIDYING_LIMIT;
        while !processes.members().is_empty() && Instant::now() < give_up {
            std::thread::sleep(Duration::from_millis(10));
        }
        processes.kill();
        let _ = crate::workspace::remove_folder(&self.home);
    }
}

/// Like the shipped agents, this one starts its own shell wherever errand can lead that into the commands' room.
fn config(sandbox: SandboxChoice) -> String {
    let sandbox = json!(sandbox);
    let command = json!(["{errand}", agent::SUBCOMMAND]);
    format!(
        "sandbox = {sandbox}\n[providers.{PROVIDER}]\nprotocol = 'acp'\ncommand = {command}\nstate_dirs = ['~/.agent']\n\
         max_access = 'write'\nown_shell = true\ncommands = true\n"
    )
}

async fn capture(command: Command) -> Result<CapturedOutput> {
    let captured = process::capture(command, 16 * MESSAGE_BYTES, TIME_LIMIT).await;
    captured.map_err(|cause| Error::internal("run the self-test", cause))
}
