//! An agent's processes, and the ladder that stops them.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Signal, WaitOptions};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{self as signal, SignalKind};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::debug;

use super::SupervisorContext;
use crate::agent::toolbox::{self, RelayedServer, ShellTool, Toolbox};
use crate::agent::{Launcher, Link, RenewalWatch, Start, Update, Wire};
use crate::host::supervised::{MARK_VARIABLE, SupervisedProcesses};
use crate::host::{self, Environment, ExitClaims, locate, process};
use crate::policy::{ERRAND_PROGRAM, Launch, PASSWORD, REAL_SHELL, SCRATCH};
use crate::task::limits::MESSAGE_BYTES;
use crate::task::{Code, Error, Result, Scrubber, Secrets};

/// From closing stdin to SIGTERM.
const EXIT_GRACE: Duration = Duration::from_millis(750);
/// From SIGTERM to SIGKILL.
const TERM_GRACE: Duration = Duration::from_secs(2);
/// Without a subreaper, descendants must be seen while their parents live.
const TRACKING_INTERVAL: Duration = Duration::from_millis(500);

/// While it lives it collects every child of this process, so nothing else may wait for one.
pub struct Tree {
    pub pid: u32,
    pub status: Option<ExitStatus>,
    /// For whoever else starts a child meanwhile.
    pub claims: ExitClaims,
    processes: SupervisedProcesses,
    exits: signal::Signal,
    stderr: Option<JoinHandle<String>>,
    /// Open until the ladder begins, even if the adapter has ended. At its end an agent exits, in mid-renewal too.
    stdin: Option<OwnedFd>,
    /// Open until the agent is gone. After a write to a closed pipe, Claude Code takes 2 s to exit.
    _stdout: OwnedFd,
    next_tracking: Instant,
}

impl Tree {
    pub fn start(context: &SupervisorContext, start: &Start, link: &Link) -> Result<(Self, Wire, Launcher)> {
        Self::spawn(context, start, link).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
                let program = start.launch.command().next().map_or("", String::as_str);
                Error::new(Code::NotInstalled, format!("cannot start {program}, or the interpreter it names: {cause}"))
            }
            _ => Error::internal("start the agent", cause),
        })
    }

    fn spawn(context: &SupervisorContext, start: &Start, link: &Link) -> io::Result<(Self, Wire, Launcher)> {
        let Start { launch, scratch, .. } = start;
        let directory = &start.process_directory();
        let real_shell = start.sandbox.as_ref().map(|sandbox| sandbox.real_shell()).unwrap_or_default();
        let own_program = start.sandbox.as_ref().map(|sandbox| sandbox.own_program()).unwrap_or_default();
        let password = uuid::Uuid::new_v4().simple().to_string();
        let expand = |text: &String| {
            let text = text.replace(PASSWORD, &password).replace(ERRAND_PROGRAM, &own_program.to_string_lossy());
            text.replace(SCRATCH, &scratch.to_string_lossy()).replace(REAL_SHELL, &real_shell.to_string_lossy())
        };
        for (name, contents) in &launch.files {
            let file = scratch.join(name);
            std::fs::create_dir_all(file.parent().unwrap_or(scratch))?;
            std::fs::write(file, expand(contents))?;
        }
        let mut environment = launch.environment.iter().map(|(name, value)| (name.clone(), expand(value))).collect();
        let mut words: Vec<String> = launch.command().map(expand).collect();
        super::stand_ins::replace_shims(start, &mut words, &mut environment)?;
        if let Some(plan) = launch.confinement.sandbox.as_ref().filter(|plan| !plan.backend.has_mounts()) {
            withhold(&plan.withheld, &scratch.join("withheld"), &mut environment)?;
        }
        environment.insert(MARK_VARIABLE.into(), context.id.clone());
        let launcher = Launcher { words, environment, directory: directory.clone(), sandbox: start.sandbox.clone() };
        let command = launcher.command(&launcher.words)?;
        let processes = SupervisedProcesses::adopt(&context.id)?;
        let exits = signal::signal(SignalKind::child())?;
        let Connected { pid, wire, stdin, stdout, stderr } = connect(command, launch, link)?;
        Ok((
            Self {
                pid,
                status: None,
                claims: ExitClaims::default(),
                processes,
                exits,
                stderr: Some(stderr),
                stdin: Some(stdin),
                _stdout: stdout,
                next_tracking: Instant::now(),
            },
            wire,
            launcher,
        ))
    }

    /// Looks after the processes while it is polled. Returns when the agent itself has exited.
    pub async fn reap_until_exit(&mut self) {
        loop {
            tokio::select! {
                _ = self.exits.recv() => {
                    if self.reap() {
                        // They might hold the agent's pipes open.
                        self.processes.kill();
                        return;
                    }
                }
                () = sleep_until(self.next_tracking), if !cfg!(target_os = "linux") => {
                    self.processes.members();
                    self.next_tracking = Instant::now() + TRACKING_INTERVAL;
                }
            }
        }
    }

    /// Returns once the agent is not in the middle of renewing its login, or has exited.
    pub async fn await_renewal(&mut self, renewal: &RenewalWatch) {
        tokio::select! {
            () = renewal.settled() => {}
            () = self.exit() => {}
        }
    }

    /// Once the adapter has ended: closes stdin and waits, then sends SIGTERM, then SIGKILL until nothing can act.
    pub async fn stop(&mut self, renewal: &RenewalWatch) {
        debug!("closing the agent's stdin");
        self.stdin = None;
        if !self.exits_within(EXIT_GRACE).await {
            self.await_renewal(renewal).await;
            debug!("sending the agent SIGTERM");
            self.processes.signal(Signal::TERM);
            if !self.exits_within(TERM_GRACE).await {
                debug!("sending the agent SIGKILL");
            }
        }
        self.kill();
    }

    pub fn kill(&mut self) {
        if !self.processes.kill_without_waiting() {
            tracing::error!("a process of agent {} survived SIGKILL", self.pid);
        }
        self.reap();
    }

    /// After [`Self::stop`]: waits until the kernel has freed the processes, and the agent's status is known.
    pub async fn await_teardown(&mut self) {
        let _ = timeout(EXIT_GRACE, self.exit()).await;
        self.processes.kill();
    }

    /// The end of a stopped agent's stderr.
    pub async fn last_words(&mut self) -> String {
        let Some(stderr) = self.stderr.take() else { return String::new() };
        timeout(EXIT_GRACE, stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    async fn exits_within(&mut self, grace: Duration) -> bool {
        let pid = self.pid;
        let exiting = async {
            while !host::is_exiting(pid) {
                sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::select! {
            biased;
            () = self.exit() => true,
            () = exiting => true,
            () = sleep(grace) => false,
        }
    }

    async fn exit(&mut self) {
        while !self.reap() {
            self.exits.recv().await;
        }
    }

    /// Collects every child that has exited, and says whether the agent itself has.
    fn reap(&mut self) -> bool {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            let pid = pid.as_raw_nonzero().get().cast_unsigned();
            let status = ExitStatus::from_raw(status.as_raw());
            self.claims.deliver(pid, status);
            if pid == self.pid {
                debug!("the agent exited ({status})");
                self.status = Some(status);
            }
        }
        self.status.is_some()
    }
}

/// Where no mount can cover these programs: starts PATH with a folder in which each of them is `false`.
fn withhold(programs: &[String], folder: &Path, environment: &mut Environment) -> io::Result<()> {
    if programs.is_empty() {
        return Ok(());
    }
    let path = environment.entry("PATH".into()).or_default();
    let failing = locate::real_program("false", path).ok_or_else(|| io::Error::other("this system has no `false`"))?;
    // An earlier agent of the task's route may have left one.
    let _ = std::fs::remove_dir_all(folder);
    std::fs::create_dir(folder)?;
    programs.iter().try_for_each(|name| std::os::unix::fs::symlink(&failing, folder.join(name)))?;
    let folders = std::env::join_paths([folder.into()].into_iter().chain(std::env::split_paths(path)));
    *path = folders.map_err(io::Error::other)?.to_string_lossy().into_owned();
    Ok(())
}

/// Passes stderr on as log events, and returns its end. That is scrubbed first, since a cut could split a secret.
async fn log_stderr(mut stderr: pipe::Receiver, link: Link, secrets: Secrets) -> String {
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    let mut scrubber = Scrubber::new(secrets);
    let mut end = String::new();
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(bytes @ 1..) = stderr.read(&mut buffer).await {
        let mut text = String::with_capacity(3 * bytes + 16);
        let _ = decoder.decode_to_string(&buffer[..bytes], &mut text, false);
        let text = scrubber.push(&text);
        // A parser may follow its complaint about a flag with pages of help.
        const HELP: &str = "\nUsage: ";
        if !end.ends_with(HELP) {
            end.push_str(&text);
            end.truncate(end.find(HELP).map_or(end.len(), |at| at + HELP.len()));
            end.drain(..end.ceil_char_boundary(end.len().saturating_sub(MESSAGE_BYTES / 2)));
        }
        link.report(Update::Log(text));
        tokio::task::yield_now().await;
    }
    let rest = scrubber.finish();
    link.report(Update::Log(rest.clone()));
    end + &rest
}

/// They join the agent's tree, and end with it. They start where neither the repository nor the agent
/// can have put anything.
pub fn start_servers(
    context: &SupervisorContext,
    launch: &Launch,
    shell: Option<ShellTool>,
    link: &Link,
) -> Result<Toolbox> {
    let start = |(name, server): (&String, &crate::task::ToolServer)| {
        let mut command = process::command_line(&server.command, &server.env, Path::new("/"));
        command.env(MARK_VARIABLE, &context.id);
        process::tie_to_parent(&mut command);
        let wire = connect(command, launch, link).map_err(|cause| toolbox::failed(name, &cause))?.wire;
        Ok((name.clone(), RelayedServer::new(wire, server.tools.clone())))
    };
    launch.servers.iter().map(start).collect::<Result<_>>().map(|relayed| Toolbox::new(relayed, shell))
}

/// A process that has been started. Its pipes stay open for as long as the wire or their copies here do.
struct Connected {
    pid: u32,
    wire: Wire,
    stdin: OwnedFd,
    stdout: OwnedFd,
    stderr: JoinHandle<String>,
}

fn connect(mut command: std::process::Command, launch: &Launch, link: &Link) -> io::Result<Connected> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // `reap` waits for it, along with the orphans that this process adopts.
    let mut process = command.spawn()?;
    let piped = "all three were piped";
    let stdin = OwnedFd::from(process.stdin.take().expect(piped));
    let stdout = OwnedFd::from(process.stdout.take().expect(piped));
    let stderr = pipe::Receiver::from_owned_fd(OwnedFd::from(process.stderr.take().expect(piped)))?;
    let sender = pipe::Sender::from_owned_fd(stdin.try_clone()?)?;
    let receiver = pipe::Receiver::from_owned_fd(stdout.try_clone()?)?;
    let secrets = Secrets::new(launch.secrets.clone());
    // Arguments are left out: `--dry-run` shows an agent's, and a tool server's may hold a key.
    debug!(pid = process.id(), program = %secrets.scrub(&command.get_program().to_string_lossy()), "started a process");
    let mut wire = Wire::new(sender, receiver, link.clone());
    wire.log_lines(process.id(), &secrets);
    let stderr = tokio::spawn(log_stderr(stderr, link.clone(), secrets));
    Ok(Connected { pid: process.id(), wire, stdin, stdout, stderr })
}
