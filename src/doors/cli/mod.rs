//! The command line door. Data goes to stdout, and everything else to stderr.

mod acp;
mod args;
mod caller;
mod changes;
mod doctor;
mod dry_run;
mod help;
mod install;
mod list;
mod live;
mod markdown;
mod output;
mod pager;
mod replies;
mod request;
mod results;
mod review;
mod run;
mod screen;
mod self_test;
mod serve;
mod setup;
mod shortfall;
mod tasks;
mod threads;
mod usage;
mod wait;

use std::process::ExitCode;
use std::sync::Arc;

use clap::CommandFactory;

use tokio::runtime::{Builder, Runtime};

use crate::agent::toolbox::stdio_bridge;
use crate::host::signals;
use crate::host::supervised::SUPERVISE;
use crate::router::{NOTIFY, Router};
use crate::task::{Error, Reply, Result};
use args::{Cli, Command};
use caller::caller;
use output::Output;

/// How a command that was not refused ended.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success,
    Failure,
}

impl Exit {
    fn success_if(holds: bool) -> Self {
        if holds { Self::Success } else { Self::Failure }
    }
}

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    // SAFETY: the process has started no thread.
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "a sandbox's keeper forks")]
    if let Some(status) = unsafe { crate::sandbox::namespaces::main(&arguments) } {
        return status;
    }
    #[cfg(target_os = "linux")]
    if let Some(status) = crate::sandbox::landlock::agents_git::main(&arguments) {
        return status;
    }
    if let Some(status) = crate::agent::hook_main(&arguments) {
        return status;
    }
    if let [_, first, id, ..] = &arguments[..]
        && first == SUPERVISE
    {
        // SAFETY: this is the first thing that the process does, so it has started no thread and opened no file.
        #[expect(unsafe_code, reason = "a supervisor forks")]
        return unsafe { crate::supervisor::main(id.to_string_lossy().into_owned()) };
    }
    if let [_, first, ids @ ..] = &arguments[..]
        && first == NOTIFY
    {
        let ids: Vec<String> = ids.iter().map(|id| id.to_string_lossy().into_owned()).collect();
        // SAFETY: likewise.
        #[expect(unsafe_code, reason = "a notifier forks")]
        return unsafe { crate::router::notifier_main(&ids) };
    }
    let cli = help::parse();
    let output = Output { json: cli.json };
    if let Err(error) = crate::logging::start_in_door() {
        output.refusal(&error);
        return ExitCode::from(2);
    }
    let outcome = runtime_for(&cli.command).map_err(|cause| Error::internal("start", cause)).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(cli.command, output));
        // A server may be in the middle of an apply whose client has gone.
        signals::finish_uninterrupted_work();
        // A read of stdin may still block a thread.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(Exit::Success) => ExitCode::SUCCESS,
        Ok(Exit::Failure) => ExitCode::from(1),
        Err(error) => {
            output.refusal(&error);
            ExitCode::from(2)
        }
    }
}

/// A server has one worker, whose queue [`crate::host::blocking`] hands to another thread while it blocks.
fn runtime_for(command: &Command) -> std::io::Result<Runtime> {
    match command {
        Command::Mcp { .. } | Command::Acp(_) | Command::Serve(_) => {
            Builder::new_multi_thread().worker_threads(1).enable_all().build()
        }
        _ => Builder::new_current_thread().enable_all().build(),
    }
}

async fn dispatch(command: Command, output: Output) -> Result<Exit> {
    let router = Router::open_here;
    let server_router = Router::open_with_valid_config;
    match command {
        Command::Run(run) => run::run(&router()?, *run, output).await,
        Command::Review(args) => review::review(&router()?, *args, output).await,
        Command::Retry { task, background } => run::retry(&router()?, &task.id, background, output).await,
        Command::Wait { ids, timeout } => wait::wait(&router()?, &ids, timeout, output).await,
        Command::List(args) => list::list(&router()?, args, output),
        Command::Show(task) => tasks::show(&router()?, &task.id, output).await,
        Command::Logs { task, follow } => tasks::logs(&router()?, &task.id, follow, output).await,
        Command::Send(sending) => replies::send(&router()?, sending, output).await,
        Command::Approve(named) => replies::reply(&router()?, named, Reply::Approve, output).await,
        Command::Deny(named) => replies::reply(&router()?, named, Reply::Deny, output).await,
        Command::Cancel(task) => tasks::cancel(&router()?, &task.id, output).await,
        Command::Gc { older_than, dry_run } => tasks::gc(&router()?, older_than, dry_run, output).await,
        Command::Diff { task, options } => changes::diff(&router()?, &task.id, options, output).await,
        Command::Apply { task, options } => changes::apply(&router()?, &task.id, options, output).await,
        Command::Discard { ids } => changes::discard(&router()?, &ids, output).await,
        Command::Conversations(only) => threads::conversations(&router()?, only, output),
        Command::History { id } => threads::history(&router()?, &id, output).await,
        Command::Threads(place) => threads::threads(&router()?, place, output).await,
        Command::Import(import) => threads::import(&router()?, import, output).await,
        Command::Doctor { self_test: true, verbose, .. } => self_test::self_test(verbose, output).await,
        Command::Doctor { only, verbose, .. } => doctor::doctor(&router()?, &only.provider, verbose, output).await,
        Command::Models(only) => setup::models(&router()?, &only.provider, output).await,
        Command::Config { template: true, .. } => {
            output::data(crate::config::TEMPLATE.trim_end()).map(|()| Exit::Success)
        }
        Command::Config { prefix, .. } => setup::config(&router()?, prefix.as_deref(), output),
        Command::Roles => setup::roles(&router()?, output),
        Command::Usage(usage) => usage::usage(&router()?, usage, output),
        Command::Install { target, wait } => install::install(&router()?, target, wait, output),
        Command::Uninstall(target) => install::uninstall(&router()?, target, output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "errand", &mut script);
            output::data(String::from_utf8_lossy(&script)).map(|()| Exit::Success)
        }
        Command::Mcp { wait } => {
            super::mcp::serve_stdio(Arc::new(server_router()?), wait.0).await.map(|()| Exit::Success)
        }
        Command::Acp(flags) => super::acp::serve_stdio(server_router()?, flags.into()).await.map(|()| Exit::Success),
        Command::Serve(options) => serve::serve(server_router()?, options, output).await,
        Command::Token { rotate } => serve::token(&router()?, rotate, output),
        Command::ToolboxBridge { url } => Ok(Exit::success_if(stdio_bridge::serve(url).await.is_ok())),
        Command::ProbingAgent => Ok(Exit::success_if(crate::self_test::agent::serve().await.is_ok())),
        Command::Probe { attempts } => Ok(Exit::success_if(crate::self_test::probe::main(&attempts).is_ok())),
        Command::DemoAgent => Ok(Exit::success_if(crate::agent::demo::serve().await.is_ok())),
    }
}
