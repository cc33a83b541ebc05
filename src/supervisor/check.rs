//! Runs the user's check between an agent's turns, in the room of that agent's commands.
//!
//! Each run starts from the agent's files, with nothing else running, and what it writes is undone.

use std::cell::RefCell;
use std::io::{self, Seek, Write};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};

use super::SupervisorContext;
use super::confined::{self, RunningSandbox};
use crate::agent::Link;
use crate::host::process;
use crate::host::supervised::{self, SupervisedProcesses};
use crate::policy::Plan;
use crate::policy::workspace_plan::{CheckPlan, WorkspacePlan};
use crate::sandbox::Sandbox;
use crate::task::limits::CHECK_OUTPUT_BYTES;
use crate::task::{Check, CheckState, Error, Result, Scrubber, Secrets, WorkspaceSecrets};
use crate::workspace::{Checkpoint, Site};

/// For the output that is still in the pipe once every writer is gone.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

pub struct Checker<'a> {
    context: &'a SupervisorContext,
    plan: &'a Plan,
    workspace_plan: &'a WorkspacePlan,
    planned: &'a CheckPlan,
    secrets: WorkspaceSecrets,
    agents_rooms: Option<Arc<dyn Sandbox>>,
    /// For an agent that errand did not start, and that therefore has none.
    own_sandbox: OnceCell<RunningSandbox>,
    /// It counts as cancelled while it runs, since that is what it is if the run is dropped.
    latest: RefCell<Check>,
    /// Set while the copy may hold what a check wrote.
    checkpoint: RefCell<Option<Checkpoint>>,
}

impl<'a> Checker<'a> {
    /// `None` if the plan has no check.
    pub fn new(
        context: &'a SupervisorContext,
        plan: &'a Plan,
        secrets: WorkspaceSecrets,
        agents_rooms: Option<Arc<dyn Sandbox>>,
    ) -> Option<Self> {
        let workspace_plan = plan.workspace_plan.as_ref()?;
        let planned = workspace_plan.check.as_ref()?;
        Some(Self {
            context,
            plan,
            workspace_plan,
            planned,
            secrets,
            agents_rooms,
            own_sandbox: OnceCell::new(),
            latest: Check::not_run(&planned.command).into(),
            checkpoint: None.into(),
        })
    }

    /// Dropping the future ends the command.
    pub async fn run(&self) -> Check {
        let tries = self.latest.borrow().tries + 1;
        let fresh = Check { tries, ..Check::not_run(&self.planned.command) };
        self.latest.replace(Check { state: CheckState::Cancelled, ..fresh.clone() });
        if let Err(cause) = self.run_from_checkpoint().await {
            self.latest.replace(Check { output: format!("errand could not start it: {cause}"), ..fresh });
        }
        self.scrubbed_check()
    }

    async fn run_from_checkpoint(&self) -> Result<()> {
        let failure = |cause| Error::internal("start the check", cause);
        let rooms = self.rooms().await?;
        // A server that the agent left running would hold the check's port, or answer it with old code.
        rooms.end_commands().await.map_err(failure)?;
        self.checkpoint.replace(self.while_paused(self.site().checkpoint()).await?);

        let started = Instant::now();
        let (mut running, pipe) = start(rooms, &self.planned.command).map_err(failure)?;
        tracing::debug!(pid = running.child.id(), "started the check");
        let scrubber = Scrubber::new(Secrets::new(self.secrets.known.clone()));
        let mut tail = OutputTail { pipe, scrubber, check: &self.latest };
        let (state, exit_code) = tokio::select! {
            biased;
            () = sleep(self.planned.timeout.0) => (CheckState::TimedOut, None),
            status = running.child.wait() => match status.ok().and_then(|status| status.code()) {
                Some(0) => (CheckState::Passed, Some(0)),
                code => (CheckState::Failed, code),
            },
            never = async { tail.read().await; std::future::pending().await } => never,
        };
        tracing::debug!(?state, exit_code, "the check ended");
        let duration_ms = started.elapsed().as_millis() as u64;
        drop(running);
        // The verdict stands even if the room is gone.
        let _ = rooms.end_commands().await;
        let _ = timeout(DRAIN_LIMIT, tail.read()).await;
        let rest = tail.scrubber.finish();
        tail.keep(&rest);
        self.latest.replace_with(|check| Check { state, exit_code, duration_ms, ..check.clone() });
        Ok(())
    }

    /// Before the agent goes on. If this fails it must not, since collecting its changes will roll the copy back.
    pub async fn undo(&self) -> Result<()> {
        let Some(checkpoint) = self.checkpoint.take() else { return Ok(()) };
        let undo = async {
            let way_back = self.while_paused(self.site().way_back_to(&checkpoint)).await?;
            let mut all_succeeded = true;
            for (line, input) in [
                ("xargs -0 rm -f --", way_back.removed_files),
                ("{ xargs -0 rmdir -p -- || true; }", way_back.their_folders),
                ("tar -xmof -", way_back.archive),
                ("xargs -0 -n 2 chmod --", way_back.private_modes),
            ] {
                if !input.is_empty() {
                    all_succeeded &= self.run_at_root(line, &input).await?.success();
                }
            }
            // A complaint alone, as about a folder's mode, is no harm.
            if !all_succeeded && !self.while_paused(self.site().is_back_at(&checkpoint)).await? {
                return Err(Error::internal("undo the check's writes", "a command in the sandbox failed"));
            }
            self.site().forget_checkpoint()
        };
        let hint = "The agent's work is kept as it was checked. `errand run --continue` goes on from there.";
        undo.await.map_err(|error| self.secrets.scrub_error(error).hint(hint))
    }

    pub fn finish(self) -> Check {
        if self.own_sandbox.initialized()
            && let Ok(mut processes) = SupervisedProcesses::adopt(&self.context.id)
        {
            processes.kill();
        }
        self.scrubbed_check()
    }

    /// An earlier turn's secrets are known only by their fingerprints, which take a whole text.
    fn scrubbed_check(&self) -> Check {
        let mut check = self.latest.borrow().clone();
        check.output = self.secrets.scrub(&check.output);
        check.bound(CHECK_OUTPUT_BYTES);
        check
    }

    async fn rooms(&self) -> Result<&dyn Sandbox> {
        if let Some(rooms) = &self.agents_rooms {
            return Ok(&**rooms);
        }
        let start = async || {
            let mut confinement = self.plan.launch.confinement.clone();
            confined::add_own_folders(&mut confinement, self.context, &[])
                .map_err(|cause| Error::internal("start the check", cause))?;
            // Nobody hears this link, so a host that is not granted is refused.
            let (link, _) = Link::new(Default::default());
            let mut sandbox =
                RunningSandbox::start(&confinement, &self.context.scratch, self.context.take_keeper(), &link).await?;
            sandbox.mask_secrets(&confinement).await?;
            Ok::<_, Error>(sandbox)
        };
        Ok(&*self.own_sandbox.get_or_try_init(start).await?.rooms)
    }

    /// A running process could swap a folder for a symlink while errand reads the copy.
    async fn while_paused<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let processes =
            SupervisedProcesses::adopt(&self.context.id).map_err(|cause| Error::internal("pause the agent", cause))?;
        let _paused = processes.pause();
        work.await.map_err(|error| self.secrets.scrub_error(error))
    }

    async fn run_at_root(&self, line: &str, input: &[u8]) -> Result<ExitStatus> {
        let WorkspacePlan { workspace, furnishing, .. } = self.workspace_plan;
        let root = workspace.seen_path(workspace.origin.as_deref(), furnishing.placement);
        let words = ["/bin/sh", "-c", &format!("cd \"$0\" && {line}"), &root.to_string_lossy()].map(String::from);
        let rooms = self.rooms().await?;
        let run = async {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            let mut command = rooms.command(&words)?;
            command.stdin(file);
            process::run_quietly(command).await
        };
        run.await.map_err(|cause| Error::internal("undo the check's writes", cause))
    }

    fn site(&self) -> Site<'_> {
        Site::new(&self.workspace_plan.workspace, &self.workspace_plan.git)
    }
}

/// Dropping it kills the command, and all that it started.
struct RunningCheck {
    child: tokio::process::Child,
    pid: u32,
}

impl Drop for RunningCheck {
    fn drop(&mut self) {
        supervised::kill_family(self.pid);
    }
}

fn start(rooms: &dyn Sandbox, line: &str) -> io::Result<(RunningCheck, pipe::Receiver)> {
    let mut command = rooms.command(&["/bin/sh", "-c", line].map(String::from))?;
    let (reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    process::tie_to_parent(&mut command);
    let child = tokio::process::Command::from(command).spawn()?;
    let pid = child.id().ok_or(io::ErrorKind::NotFound)?;
    Ok((RunningCheck { child, pid }, pipe::Receiver::from_owned_fd(reader.into())?))
}

/// Keeps the end of the output, scrubbed before it is cut.
struct OutputTail<'a> {
    pipe: pipe::Receiver,
    scrubber: Scrubber,
    check: &'a RefCell<Check>,
}

impl OutputTail<'_> {
    async fn read(&mut self) {
        let mut decoder = encoding_rs::UTF_8.new_decoder();
        let mut buffer = vec![0; 16 * 1024];
        while let Ok(bytes @ 1..) = self.pipe.read(&mut buffer).await {
            let mut text = String::with_capacity(3 * bytes + 16);
            let _ = decoder.decode_to_string(&buffer[..bytes], &mut text, false);
            let safe = self.scrubber.push(&text);
            self.keep(&safe);
            tokio::task::yield_now().await;
        }
    }

    /// Twice what is shown, so that this cut splits no secret in the part that is.
    fn keep(&self, safe: &str) {
        let mut check = self.check.borrow_mut();
        check.output.push_str(safe);
        check.bound(2 * CHECK_OUTPUT_BYTES);
    }
}
