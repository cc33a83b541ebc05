//! Whatever an agent writes, its adapter ends, reports no negative spend, and succeeds only if the agent said so.

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tokio::net::unix::pipe;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::{FuzzTarget, PLAN};
use crate::agent::{self, AgentProcess, Link, Message, Start, Update, Wire};
use crate::config::Protocol;
use crate::policy::meter::Meter;
use crate::task::{Purpose, Unit};

pub const TARGETS: &[FuzzTarget] = &[
    FuzzTarget { check: |said| succeeds(Protocol::Acp, "end_turn", said), seeds: &[ACP, COPILOT] },
    FuzzTarget { check: |said| succeeds(Protocol::Claude, "success", said), seeds: &[CLAUDE] },
    FuzzTarget { check: |said| succeeds(Protocol::Codex, "completed", said), seeds: &[CODEX] },
    FuzzTarget { check: |said| succeeds(Protocol::Dsh, "completed", said), seeds: &[DSH] },
    FuzzTarget { check: claude_history, seeds: &[CLAUDE_HISTORY] },
];

const ACP: &str = include_str!("seeds/acp.jsonl");
const COPILOT: &str = include_str!("seeds/copilot.jsonl");
const CLAUDE: &str = include_str!("seeds/claude.jsonl");
const CLAUDE_HISTORY: &str = include_str!("seeds/claude-history.jsonl");
const CODEX: &str = include_str!("seeds/codex.jsonl");
const DSH: &str = include_str!("seeds/dsh.jsonl");

/// In a line: the id of errand's next request.
const NEXT_ID: &str = r#""$id""#;
/// All of an input fits in a pipe, so that writing it never blocks.
const MOST_BYTES: usize = 8 * 1024;
/// Everything runs on one thread, so this many turns of the scheduler leave the adapter waiting.
const TURNS: usize = 16;

fn succeeds(protocol: Protocol, word_of_success: &str, said: &[u8]) -> bool {
    let said = &said[..said.len().min(MOST_BYTES)];
    let (heard, stdin) = std::io::pipe().unwrap();
    let (stdout, says) = std::io::pipe().unwrap();
    // A write after the other side has gone would raise SIGPIPE, which libFuzzer does not ignore.
    let _readers = [&heard, &stdout].map(|reader| reader.try_clone().unwrap());
    let (is_done, updates) = drive(start(protocol, Purpose::OneShot, Path::new("/")), |link| {
        let stdin = pipe::Sender::from_owned_fd(stdin.into()).unwrap();
        let wire = Wire::new(stdin, pipe::Receiver::from_owned_fd(stdout.into()).unwrap(), link);
        (Some(wire), play(said, heard, says))
    });
    // The word could be spelled with escapes.
    let said = String::from_utf8_lossy(said);
    assert!(!is_done || said.contains(word_of_success) || said.contains("\\u"));
    let mut meter = Meter::default();
    for update in updates {
        match update {
            Update::Spent { model, spend } => meter.add(&model.unwrap_or_default(), spend),
            Update::SpentInAll { model, total } => meter.raise_total(&model.unwrap_or_default(), total),
            _ => {}
        }
    }
    let spends = meter.by_model("").into_values();
    assert!(
        spends
            .flat_map(|spend| [Unit::Usd, Unit::Credits, Unit::Tokens].map(|unit| spend.of(unit)))
            .flatten()
            .all(|count| count >= 0)
    );
    is_done
}

/// Rows may point at each other in circles, and each prompt is still told once at most.
fn claude_history(rows: &[u8]) -> bool {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join(".claude/projects/-work");
    std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join("thread.jsonl"), rows)).unwrap();
    let [listed, read] = [Purpose::List("/work".into()), Purpose::Read("thread".into())]
        .map(|purpose| drive(start(Protocol::Claude, purpose, home.path()), |_| (None, async {})).1);
    let prompts = read.iter().filter(|update| matches!(update, Update::Prompt(_))).count();
    assert!(listed.len() <= 1 && prompts <= rows.split(|byte| *byte == b'\n').count());
    listed.len() == 1 && prompts > 0
}

fn start(protocol: Protocol, purpose: Purpose, home: &Path) -> Start {
    let mut launch = PLAN.launch.clone();
    launch.protocol = protocol;
    launch.purpose = purpose;
    launch.environment.insert("HOME".into(), home.display().to_string());
    Start {
        launch,
        directory: "/work".into(),
        scratch: "/scratch".into(),
        sandbox: None,
        toolbox: Default::default(),
        renewal: Default::default(),
        later_purpose: Default::default(),
    }
}

/// Runs the adapter against a peer. Returns whether it succeeded, and what it reported.
fn drive<Peer: Future<Output = ()>>(
    start: Start,
    connect: impl FnOnce(Link) -> (Option<Wire>, Peer),
) -> (bool, Vec<Update>) {
    let (link, messages) = Link::new(CancellationToken::new());
    let all = async {
        let (wire, peer) = connect(link.clone());
        let permit = start.renewal.permit().await;
        let process = wire.map(|wire| AgentProcess { wire, launcher: Default::default(), permit });
        let adapter = async { link.send(Message::Ended(agent::drive(start, process, link.clone()).await)) };
        let all = async { tokio::join!(supervise(messages), adapter, peer).0 };
        tokio::time::timeout(Duration::from_secs(60), all).await.expect("the adapter ends with its agent's output")
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(all)
}

async fn supervise(mut messages: UnboundedReceiver<Message>) -> (bool, Vec<Update>) {
    let mut turn = Some(PLAN.turn.clone());
    let mut updates = Vec::new();
    loop {
        match messages.recv().await.unwrap() {
            Message::Ready(_, reply) => drop(reply.send(turn.take().expect("there is one handshake"))),
            Message::Update(update) => updates.push(update),
            Message::Ask(..) => {}
            Message::TurnEnded(outcome, reply) => drop(reply.send(outcome.map(|()| None))),
            Message::Ended(outcome) => return (outcome.is_ok() && turn.is_none(), updates),
        }
    }
}

/// Says the lines. Around a reply, it lets the adapter send its next request.
async fn play(said: &[u8], mut heard: std::io::PipeReader, mut says: std::io::PipeWriter) {
    rustix::fs::fcntl_setfl(&heard, rustix::fs::OFlags::NONBLOCK).unwrap();
    for line in said.split_inclusive(|byte| *byte == b'\n') {
        let mut line = line.to_vec();
        if let Some(at) = memchr::memmem::find(&line, NEXT_ID.as_bytes()) {
            settle().await;
            let mut sent = Vec::new();
            let _ = heard.read_to_end(&mut sent);
            let sent = serde_json::Deserializer::from_slice(&sent).into_iter::<Value>().map_while(Result::ok);
            let request = sent.filter(|message| message["method"].is_string()).last().unwrap_or_default();
            line.splice(at..at + NEXT_ID.len(), request["id"].to_string().into_bytes());
            let _ = says.write_all(&line);
            settle().await;
        } else {
            let _ = says.write_all(&line);
        }
    }
}

async fn settle() {
    for _ in 0..TURNS {
        tokio::task::yield_now().await;
    }
}
