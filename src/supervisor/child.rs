//! A running agent: its adapter and, unless it lives behind a socket, its processes.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{SetOnce, mpsc};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::SupervisorContext;
use super::clock::AwakeClock;
use super::confined::{self, RunningSandbox};
use super::tree::Tree;
use crate::agent::toolbox::ShellTool;
use crate::agent::{self, AgentProcess, Link, Message, RenewalWatch, Start, Steering};
use crate::policy::confinement::Confinement;
use crate::policy::{Handshake, Launch};
use crate::sandbox::Sandbox;
use crate::task::{Code, Error, Purpose, Result};

/// From the start to the handshake.
const START_LIMIT: Duration = Duration::from_secs(60);
/// How long an interrupted process has to confirm, and to report its last usage.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
/// An agent behind a socket cannot be killed, so its task stays `cancelling` until it has settled.
const SETTLE_LIMIT: Duration = Duration::from_secs(3600);
/// How long such an agent's adapter then has to release what it holds there.
const RELEASE_LIMIT: Duration = Duration::from_secs(45);

const MOST_EARLY_UPDATES: usize = 32;

/// How command line parsers complain.
const BAD_FLAG_PHRASES: &[&str] =
    &["unknown option", "unknown argument", "unexpected argument", "unrecognized", "unknown flag"];

pub struct Child {
    tree: Option<Tree>,
    sandbox: Option<RunningSandbox>,
    confinement: Arc<Confinement>,
    messages: mpsc::UnboundedReceiver<Message>,
    /// What a spare said before it had a task.
    early: VecDeque<Message>,
    adapter: JoinHandle<()>,
    interrupt: CancellationToken,
    steering: Steering,
    renewal: RenewalWatch,
    later_purpose: Arc<SetOnce<Purpose>>,
    /// Runs until the handshake, from when the agent knows all that it needs for that.
    start_clock: Option<AwakeClock>,
    /// While errand runs programs of its own, it must collect no child, and the sandbox must outlast the agent.
    pub is_reaping_held: bool,
}

/// What an attempt needs to know of its agent.
pub struct ChildTraits {
    pub pid: Option<u32>,
    /// How long the agent may take to confirm an interruption.
    pub interrupt_grace: Duration,
    pub steering: Steering,
    /// What its file tools may touch, and the root under which a path leads where it does for the agent.
    pub confinement: Arc<Confinement>,
    pub root: PathBuf,
}

impl Child {
    /// Safe to cancel: it waits only before it starts the agent, and a sandbox ends when it is dropped.
    pub async fn start(context: &SupervisorContext, launch: &Launch) -> Result<Self> {
        let renewal = RenewalWatch::new(launch.login_renewal.clone());
        let interrupt = CancellationToken::new();
        let (link, messages) = Link::new(interrupt.clone());
        let steering = link.steering.clone();
        let mut launch = launch.clone();
        let directory = confined::settle(&mut launch, context)?;
        let sandbox = match launch.has_process() {
            true => {
                Some(RunningSandbox::start(&launch.confinement, &context.scratch, context.take_keeper(), &link).await?)
            }
            false => None,
        };
        let permit = renewal.permit().await;
        let mut start = Start {
            launch: launch.clone(),
            directory,
            scratch: context.scratch.clone(),
            sandbox: sandbox.as_ref().map(|sandbox| sandbox.rooms.clone()),
            toolbox: Default::default(),
            renewal: renewal.clone(),
            later_purpose: Arc::default(),
        };
        let later_purpose = start.later_purpose.clone();
        let (tree, process) = if launch.has_process() {
            let (tree, wire, launcher) = Tree::start(context, &start, &link)?;
            (Some(tree), Some(AgentProcess { wire, launcher, permit }))
        } else {
            (None, None)
        };
        let shell = tree.as_ref().and_then(|tree| ShellTool::for_agent(&start, &tree.claims, &link));
        start.toolbox = super::tree::start_servers(context, &launch, shell, &link)?;
        let adapter = agent::drive(start, process, link.clone());
        let adapter = tokio::spawn(async move { link.send(Message::Ended(adapter.await)) });
        Ok(Self {
            tree,
            sandbox,
            start_clock: (launch.purpose != Purpose::NamedLater).then(AwakeClock::start),
            confinement: Arc::new(launch.confinement),
            messages,
            early: VecDeque::new(),
            adapter,
            interrupt,
            steering,
            renewal,
            later_purpose,
            is_reaping_held: false,
        })
    }

    /// For a spare that was launched with [`Purpose::NamedLater`].
    pub fn name_purpose(&mut self, purpose: &Purpose) {
        if self.later_purpose.set(purpose.clone()).is_ok() {
            self.start_clock = Some(AwakeClock::start());
        }
    }

    pub fn traits(&self) -> ChildTraits {
        ChildTraits {
            pid: self.tree.as_ref().map(|tree| tree.pid),
            interrupt_grace: if self.tree.is_some() { INTERRUPT_GRACE } else { SETTLE_LIMIT },
            steering: self.steering.clone(),
            confinement: self.confinement.clone(),
            root: match &self.tree {
                Some(tree) if cfg!(target_os = "linux") => format!("/proc/{}/root", tree.pid).into(),
                _ => "/".into(),
            },
        }
    }

    pub fn rooms(&self) -> Option<Arc<dyn Sandbox>> {
        self.sandbox.as_ref().map(|sandbox| sandbox.rooms.clone())
    }

    /// See [`RunningSandbox::scan_ahead`].
    pub async fn scan_ahead(&mut self) {
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.scan_ahead(&self.confinement).await;
        }
    }

    /// Readies the sandbox for a task. False if this agent's can no longer show the project as it is.
    pub async fn mask_secrets(&mut self, confinement: &Confinement) -> Result<bool> {
        match &mut self.sandbox {
            Some(sandbox) => sandbox.mask_secrets(confinement).await,
            None => Ok(true),
        }
    }

    /// The adapter's next message, which is `Ended` at the latest. Safe to cancel.
    pub async fn next(&mut self) -> Message {
        if let Some(message) = self.early.pop_front() {
            return message;
        }
        loop {
            // After an exit the adapter still reads what is in the pipe.
            if let Some(message) = self.receive().await {
                return message;
            }
        }
    }

    /// Keeps the handshake for the task to come. Returns only if the agent ends first. Safe to cancel.
    pub async fn idle(&mut self) {
        while let Some(message) = self.receive().await {
            match message {
                Message::Ended(_) => return,
                message @ Message::Ready(..) => self.early.push_back(message),
                message @ Message::Update(_) if self.early.len() < MOST_EARLY_UPDATES => self.early.push_back(message),
                _ => {}
            }
        }
    }

    /// `None` when the agent's process has just exited.
    async fn receive(&mut self) -> Option<Message> {
        // Ahead of tokio's fairness budget, so that the queue is empty before the adapter reads on.
        let message = match self.messages.try_recv() {
            Ok(message) => Some(message),
            Err(_) => tokio::select! {
                biased;
                message = self.messages.recv() => message,
                Some(()) = OptionFuture::from(self.tree.as_mut().map(Tree::reap_until_exit)), if !self.is_reaping_held => {
                    // Its processes were killed with the agent's, which must not pass for a failure of its own.
                    self.sandbox = None;
                    return None;
                }
                Some(()) = OptionFuture::from(self.start_clock.as_mut().map(start_limit_passed)) => {
                    let message = format!("the agent did not answer its handshake within {} s", START_LIMIT.as_secs());
                    return Some(Message::Ended(Err(Error::new(Code::Stalled, message))));
                }
            },
        };
        if matches!(message, Some(Message::Ready(..))) {
            tracing::debug!("the agent answered its handshake");
            self.start_clock = None;
        }
        message.or_else(|| Some(Message::Ended(Err(Error::internal("run the adapter", "it panicked")))))
    }

    pub async fn handshake(&mut self) -> Result<Handshake> {
        loop {
            match self.next().await {
                Message::Ready(handshake, _) => return Ok(handshake),
                Message::Ended(outcome) => {
                    let error =
                        outcome.err().unwrap_or_else(|| Error::internal("start the agent", "there was no handshake"));
                    return Err(self.explain(error).await);
                }
                _ => {}
            }
        }
    }

    /// Has the adapter cancel the turn through its protocol.
    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }

    /// Adds to a crash how the agent exited and what it last wrote to stderr.
    pub async fn explain(&mut self, error: Error) -> Error {
        if error.code != Code::AgentCrashed {
            return error;
        }
        self.halt().await;
        let Some(tree) = &mut self.tree else { return error };
        tree.await_teardown().await;
        let last_words = tree.last_words().await;
        let status = tree.status.map_or(String::new(), |status| format!(" ({status})"));
        let message = format!("{error}{status}: {}", last_words.trim()).trim_end_matches([':', ' ']).to_owned();
        let lower = last_words.to_lowercase();
        let rejects_flag = self.start_clock.is_some() && BAD_FLAG_PHRASES.iter().any(|phrase| lower.contains(phrase));
        Error { code: if rejects_flag { Code::UnsupportedVersion } else { Code::AgentCrashed }, message, ..error }
    }

    /// Returns once nothing of the agent is left.
    pub async fn stop(mut self) {
        self.halt().await;
        if let Some(tree) = &mut self.tree {
            tree.await_teardown().await;
        }
    }

    /// Returns once nothing of the agent can act, which is sooner.
    pub async fn silence(mut self) {
        self.halt().await;
    }

    /// Likewise, and gives the agent no chance to write anything as it leaves.
    pub async fn kill(mut self) {
        if let Some(tree) = &mut self.tree {
            tree.await_renewal(&self.renewal).await;
            tree.kill();
        }
        self.stop().await;
    }

    async fn halt(&mut self) {
        self.interrupt.cancel();
        self.messages.close();
        self.early.clear();
        // Also drops the requests that the adapter waits on.
        while self.messages.try_recv().is_ok() {}
        match &mut self.tree {
            Some(tree) => {
                tree.await_renewal(&self.renewal).await;
                self.adapter.abort();
                tree.stop(&self.renewal).await;
                self.sandbox = None;
            }
            None if self.adapter.is_finished() => {}
            None => {
                let _ = timeout(RELEASE_LIMIT, &mut self.adapter).await;
            }
        }
    }
}

/// Safe to cancel.
async fn start_limit_passed(clock: &mut AwakeClock) {
    while clock.now() < START_LIMIT {
        clock.take_sleep();
        clock.sleep_until(START_LIMIT).await;
    }
}
