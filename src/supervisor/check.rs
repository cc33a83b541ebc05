//! Runs the user's check command in a workspace. It runs an agent's code, so it gets the sandbox of that agent's commands.

use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::time::{Instant, sleep, timeout};

use super::SupervisorContext;
use super::confined::{self, RunningSandbox};
use super::job::Job;
use crate::agent::Link;
use crate::host::process;
use crate::host::supervised::SupervisedProcesses;
use crate::policy::Plan;
use crate::policy::workspace_plan::CheckPlan;
use crate::task::limits::CHECK_OUTPUT_BYTES;
use crate::task::{Check, CheckState, Code, Error, Result, Scrubber, Secrets};

/// For the output that is still in the pipe once every writer is gone.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

pub async fn run(job: &mut Job<'_>, plan: &Plan, planned: &CheckPlan, secrets: Secrets) -> Result<Check> {
    job.notice(format!("checking with {}", planned.command))?;
    let check = Check::not_run(&planned.command);
    let started = Instant::now();
    let RunningCheck { mut child, pipe, mut processes, _sandbox } =
        match job.unless_cancelled(start(job.context, plan, planned)).await {
            Ok(running) => running,
            Err(cause) if cause.code == Code::Cancelled => return Ok(Check { state: CheckState::Cancelled, ..check }),
            Err(cause) => return Ok(Check { output: format!("errand could not start it: {cause}"), ..check }),
        };
    tracing::debug!(pid = child.id(), "started the check");
    let mut tail = Tail { pipe, scrubber: Scrubber::new(secrets), check };
    let (state, exit_code) = tokio::select! {
        biased;
        _ = job.cancellation() => (CheckState::Cancelled, None),
        () = sleep(planned.timeout.0) => (CheckState::TimedOut, None),
        status = child.wait() => match status.ok().and_then(|status| status.code()) {
            Some(0) => (CheckState::Passed, Some(0)),
            code => (CheckState::Failed, code),
        },
        never = async { tail.read().await; std::future::pending().await } => never,
    };
    tracing::debug!(?state, exit_code, "the check ended");
    processes.kill();
    let _ = timeout(DRAIN_LIMIT, tail.read()).await;
    let rest = tail.scrubber.finish();
    tail.keep(&rest);
    Ok(Check { state, exit_code, duration_ms: started.elapsed().as_millis() as u64, ..tail.check })
}

struct RunningCheck {
    child: Child,
    pipe: pipe::Receiver,
    processes: SupervisedProcesses,
    _sandbox: RunningSandbox,
}

async fn start(context: &SupervisorContext, plan: &Plan, planned: &CheckPlan) -> Result<RunningCheck> {
    let failure = |cause| Error::internal("start the check", cause);
    let processes = SupervisedProcesses::adopt(&context.id).map_err(failure)?;
    let mut confinement = plan.launch.confinement.clone();
    confined::settle(&mut confinement, context, &[]).map_err(failure)?;
    // Nobody hears this link, so a host that is not granted is refused.
    let (link, _) = Link::new(Default::default());
    let mut sandbox = RunningSandbox::start(&confinement, &context.scratch, &link).await?;
    sandbox.mask_secrets().await?;
    let spawn = || {
        let mut command = sandbox.rooms.command(&["/bin/sh", "-c", &planned.command].map(String::from))?;
        let (reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        process::tie_to_parent(&mut command);
        Ok((tokio::process::Command::from(command).spawn()?, pipe::Receiver::from_owned_fd(reader.into())?))
    };
    let (child, pipe) = spawn().map_err(failure)?;
    Ok(RunningCheck { child, pipe, processes, _sandbox: sandbox })
}

/// Keeps the end of the output, scrubbed before it is cut.
struct Tail {
    pipe: pipe::Receiver,
    scrubber: Scrubber,
    check: Check,
}

impl Tail {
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

    fn keep(&mut self, safe: &str) {
        self.check.output.push_str(safe);
        self.check.bound(CHECK_OUTPUT_BYTES);
    }
}
