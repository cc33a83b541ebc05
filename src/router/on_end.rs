//! Runs the user's `on_end` command when a task ends or waits.
//!
//! That is the work of a detached process of its own, the notifier, which follows tasks as `errand wait` does. It is
//! outside the supervisor's tree, so it holds up no result, is not killed with the agent, and sees a task orphaned.
//! Nor does the command count as a delegated agent, so it may call errand.

use std::collections::HashSet;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::Router;
use crate::config::{CONFIG_VARIABLE, STATE_VARIABLE};
use crate::host::{Environment, locate, process, supervised};
use crate::planner::project_of;
use crate::policy::on_end::{self, INSIDE_VARIABLE, Occasion};
use crate::supervisor;
use crate::task::limits::MESSAGE_BYTES;
use crate::task::{Code, Error, Pending, Result, Task, text};

/// The hidden subcommand that a notifier runs under.
pub const NOTIFY: &str = "__notify";
const COMMAND_LIMIT: Duration = Duration::from_secs(60);

/// The body of `errand __notify ID…`.
///
/// # Safety
///
/// The process must have only one thread, and own no descriptor above stderr.
#[expect(unsafe_code, reason = "it forks")]
pub unsafe fn notifier_main(ids: &[String]) -> ExitCode {
    let notify = || -> io::Result<()> {
        // SAFETY: the caller owns no descriptor.
        unsafe { process::close_inherited_files() };
        // Leaves the door's process tree, which its parent may kill as a whole.
        // SAFETY: the caller has one thread.
        if unsafe { process::fork() }?.is_some() {
            return Ok(());
        }
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::thread::set_name(c"errand")?;
        let router = Router::open().map_err(io::Error::other)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(futures::future::join_all(ids.iter().map(|id| router.notify_of(id))));
        Ok(())
    };
    notify().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Router {
    /// Has `on_end` run for these new tasks, if the config has one.
    pub(super) fn start_notifier(&self, tasks: &[Task]) {
        let is_wanted = self.config().is_ok_and(|config| config.general.on_end.is_some());
        if !is_wanted || self.context.ambient.contains_key(INSIDE_VARIABLE) {
            return;
        }
        if let Err(cause) = self.spawn_notifier(tasks) {
            tasks.iter().for_each(|task| self.log_failure(task, &Error::internal("start its process", &cause)));
        }
    }

    fn spawn_notifier(&self, tasks: &[Task]) -> io::Result<()> {
        let program = locate::running_binary().ok_or(io::ErrorKind::NotFound)?;
        let mut command = process::command(program, &self.on_end_environment(), Path::new("/"));
        command.arg0("errand").arg(NOTIFY).args(tasks.iter().map(|task| &task.id));
        command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
        // It exits at once, having detached, and tokio collects it.
        tokio::process::Command::from(command).spawn().map(drop)
    }

    fn on_end_environment(&self) -> Environment {
        let paths = self.paths();
        let mut environment = on_end::inherited(&self.context.ambient);
        environment.insert(CONFIG_VARIABLE.into(), paths.config_file.display().to_string());
        environment.insert(STATE_VARIABLE.into(), paths.state.display().to_string());
        // Some parents strip it, and `notify-send` finds the session's bus there.
        let runtime_directory = format!("/run/user/{}", rustix::process::getuid().as_raw());
        if Path::new(&runtime_directory).is_dir() {
            environment.entry("XDG_RUNTIME_DIR".into()).or_insert(runtime_directory);
        }
        environment
    }

    async fn notify_of(&self, id: &str) {
        let Ok(task) = self.records().find(id) else { return };
        if let Err(error) = self.notify_until_ended(&task).await
            && error.code != Code::NotFound
        {
            self.log_failure(&task, &error);
        }
    }

    async fn notify_until_ended(&self, task: &Task) -> Result<()> {
        let mut following = self.records().follow(std::slice::from_ref(task))?;
        let mut announced = HashSet::new();
        // A command that is slow over one request must not hold up the news of the next.
        let mut commands = FuturesUnordered::new();
        while !following.all_ended() {
            for (task, request) in following.pending()? {
                if announced.insert(request.request_id.clone()) {
                    commands.push(self.notify(task, Some(request)));
                }
            }
            tokio::select! {
                biased;
                Some(()) = commands.next() => {}
                advanced = following.advance() => match advanced {
                    // The supervisor keeps trying to store the end.
                    Err(error) if error.code == Code::StorageFailed => {
                        supervisor::exited(self.paths(), &task.supervisor).await;
                        following = self.records().follow(&following.tasks)?;
                    }
                    advanced => advanced?,
                },
            }
        }
        commands.push(self.notify(following.tasks.remove(0), None));
        commands.count().await;
        Ok(())
    }

    async fn notify(&self, task: Task, request: Option<Pending>) {
        let Err(error) = self.run_on_end(&task, request.as_ref()).await else { return };
        if task.state.is_final() {
            // A guard that exits removes a log that it has just found empty.
            supervisor::exited(self.paths(), &task.supervisor).await;
        }
        self.log_failure(&task, &error);
    }

    async fn run_on_end(&self, task: &Task, request: Option<&Pending>) -> Result<()> {
        let Some(on_end) = self.config()?.general.on_end.clone() else { return Ok(()) };
        let records = self.records();
        let occasion = Occasion {
            task,
            request,
            usage: records.usage(task)?,
            changes: records.stored_changes(task)?,
            dashboard_url: records.dashboard_page(task),
        };
        let mut environment = self.on_end_environment();
        environment.extend(on_end::facts(occasion));
        let home = &self.paths().home;
        if let (Some(path), Some(cwd)) = (environment.get_mut("PATH"), &task.cwd) {
            *path = on_end::path_outside(path, &project_of(cwd, home), home);
        }
        // Never in the task's directory, which may be a stranger's repository.
        let command = process::command_line(&on_end.command_line(self.paths()), &environment, home);
        run_to_end(command).await.map_err(|cause| Error::new(Code::InvalidConfig, cause.to_string()))
    }

    /// `errand logs` prints it. If even that cannot be written, nobody is left to tell.
    fn log_failure(&self, task: &Task, error: &Error) {
        let line = format!("{} on_end failed: {error}\n", jiff::Timestamp::now());
        let _ = supervisor::open_log(self.paths(), &task.supervisor).and_then(|mut log| log.write_all(line.as_bytes()));
    }
}

/// Fails with what the command printed, unless it succeeds in time.
async fn run_to_end(mut command: std::process::Command) -> io::Result<()> {
    // A file, since what the command leaves in the background would keep a pipe open.
    let mut output = tempfile::tempfile()?;
    command.process_group(0).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let program = command.get_program().display().to_string();
    let spawned = tokio::process::Command::from(command).spawn();
    let mut child = spawned.map_err(|cause| io::Error::other(format!("`{program}` did not start: {cause}")))?;
    let ending = match tokio::time::timeout(COMMAND_LIMIT, child.wait()).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(status) => status?.to_string(),
        Err(_) => {
            child.id().into_iter().for_each(supervised::kill_family);
            format!("it was killed after {} s", COMMAND_LIMIT.as_secs())
        }
    };
    let mut printed = Vec::new();
    output.rewind()?;
    output.take(MESSAGE_BYTES as u64).read_to_end(&mut printed)?;
    let printed = text::visible(&String::from_utf8_lossy(&printed));
    Err(io::Error::other(format!("{ending}\n{printed}").trim_end()))
}
