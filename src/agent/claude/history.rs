//! Claude Code's stored sessions. Its protocol has no way to list or read them, so its files are read.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::messages::{
    ClaudeMessage, ClaudeTurnResult, ControlCommand, HistoryRow, MessageBlock, ModelTotals, RowLinks,
    SessionRegistration, SessionTotals, SessionUsageReply, SystemEvent, TitleRow,
};
use super::turn::ClaudeTurnReader;
use crate::agent::{Link, Start, Update, Wire, failure};
use crate::config::Paths;
use crate::host::{self, supervised::MARK_VARIABLE};
use crate::policy::{LoadedThread, Turn};
use crate::task::limits::LISTED_THREADS;
use crate::task::{Code, Error, NativeThread, Position, Purpose, Result};

/// A longer folder name is cut here, and ends in a hash.
const LONGEST_FOLDER_NAME: usize = 200;
/// How far from its file's end a session's last message is looked for.
const SEARCHED_END: u64 = 256 * 1024;
const REGISTRY: &str = "sessions";
/// A session is registered within this many seconds of its process's start.
const REGISTRATION_SECONDS: u64 = 60;

/// The flags that choose the session. Claude Code would let two processes write one, so that is refused here.
pub fn arguments(purpose: &Purpose, home: &Path, paths: &Paths) -> Result<Vec<String>> {
    Ok(match purpose {
        Purpose::Keep => Vec::new(),
        Purpose::Resume(thread) => match holder(home, thread, paths) {
            Some(pid) => return Err(failure::held(thread, &format!("another Claude Code (process {pid})"))),
            None => vec![format!("--resume={thread}")],
        },
        Purpose::Fork { thread, mark } => {
            let at = mark.iter().map(|mark| format!("--resume-session-at={mark}"));
            [format!("--resume={thread}"), "--fork-session".into()].into_iter().chain(at).collect()
        }
        _ => vec!["--no-session-persistence".into()],
    })
}

/// A resumed session goes on with its last model, unless a flag names another. It does not keep its effort.
pub async fn restore_default_model(wire: &mut Wire, turn: &Turn) -> Result<()> {
    if turn.restores_defaults && turn.launched_model.is_none() {
        super::control::<IgnoredAny>(wire, ControlCommand::SetModel { model: "default" }).await?;
    }
    Ok(())
}

/// Only a message has a `uuid`. Claude Code may append other rows as soon as it resumes a session.
pub fn loaded_thread(home: &Path, thread: &str) -> Option<LoadedThread> {
    let mut file = std::fs::File::open(thread_file(home, thread)?).ok()?;
    let length = file.metadata().ok()?.len();
    let start = file.seek(SeekFrom::Start(length.saturating_sub(SEARCHED_END))).ok()?;
    let mut end = Vec::new();
    file.read_to_end(&mut end).ok()?;
    let last_message = memchr::memmem::rfind(&end, br#""uuid":""#).map_or(length, |at| start + at as u64);
    Some(LoadedThread { last_message, registry: home.join(REGISTRY) })
}

fn thread_file(home: &Path, thread: &str) -> Option<PathBuf> {
    host::entries(&home.join("projects"))
        .map(|folder| folder.join(format!("{thread}.jsonl")))
        .find(|file| file.is_file())
}

/// A spare holds nothing, and the store keeps errand's own turns apart.
fn holder(home: &Path, thread: &str, paths: &Paths) -> Option<u32> {
    host::matching(&home.join(REGISTRY), "*.json").filter(|file| file.is_file()).find_map(|file| {
        let entry: SessionRegistration = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        if entry.session_id != thread {
            return None;
        }
        let process = RunningProcess::with_pid(entry.pid)?;
        // A killed process leaves its entry behind, and its pid may be another's by now.
        let is_same_process = process.started_at.abs_diff(entry.started_at / 1000) <= REGISTRATION_SECONDS;
        let is_errands = process.supervisor.is_some_and(|supervisor| paths.sockets().join(supervisor).exists());
        (is_same_process && !is_errands && !host::is_exiting(entry.pid)).then_some(entry.pid)
    })
}

struct RunningProcess {
    /// In seconds since the epoch.
    started_at: u64,
    supervisor: Option<String>,
}

impl RunningProcess {
    fn with_pid(pid: u32) -> Option<Self> {
        let pid = Pid::from_u32(pid);
        let mut system = System::new().ok()?;
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
        let process = system.process(pid)?;
        let mut variables = process.environ().iter().filter_map(|variable| variable.to_str()?.split_once('='));
        let supervisor = variables.find(|(name, _)| *name == MARK_VARIABLE).map(|(_, id)| id.to_owned());
        Some(Self { started_at: process.start_time(), supervisor })
    }
}

/// How far a message shows the turn to have got in its session.
pub fn position(message: &ClaudeMessage) -> Option<Position> {
    match message {
        ClaudeMessage::System(SystemEvent::Init { session_id, .. }) => {
            Some(Position { thread: session_id.clone(), mark: None })
        }
        ClaudeMessage::Assistant(assistant) if assistant.parent_tool_use_id.is_none() && assistant.error.is_none() => {
            Some(Position { thread: assistant.session_id.clone()?, mark: assistant.uuid.clone() })
        }
        _ => None,
    }
}

/// What a resumed session had used before the turn. Claude Code counts that in the turn's totals.
pub struct EarlierTurns(Option<SessionTotals>);

impl EarlierTurns {
    pub async fn ask(wire: &mut Wire, purpose: &Purpose) -> Result<Self> {
        if purpose.thread().is_none() {
            return Ok(Self(None));
        }
        let reply: SessionUsageReply = super::control(wire, ControlCommand::GetUsage { skip_behaviors: true }).await?;
        Ok(Self(Some(reply.session)))
    }

    pub fn deduct_from(&self, result: &mut ClaudeTurnResult) {
        let Some(earlier) = &self.0 else { return };
        result.total_cost_usd = result.total_cost_usd.map(|usd| (usd - earlier.total_cost_usd).max(0.0));
        let Some(models) = &mut result.model_usage else { return };
        for (model, totals) in models.iter_mut() {
            if let Some(earlier) = earlier.model_usage.get(model) {
                *totals = difference(totals, earlier);
            }
        }
        models.retain(|_, totals| totals.output_tokens != 0 || totals.input_tokens != 0);
    }
}

fn difference(now: &ModelTotals, earlier: &ModelTotals) -> ModelTotals {
    let less = |now: i64, earlier: i64| now.saturating_sub(earlier).max(0);
    let less_if_told = |now: Option<i64>, earlier: Option<i64>| now.map(|now| less(now, earlier.unwrap_or(0)));
    ModelTotals {
        input_tokens: less(now.input_tokens, earlier.input_tokens),
        output_tokens: less(now.output_tokens, earlier.output_tokens),
        cache_read_input_tokens: less_if_told(now.cache_read_input_tokens, earlier.cache_read_input_tokens),
        cache_creation_input_tokens: less_if_told(now.cache_creation_input_tokens, earlier.cache_creation_input_tokens),
        cost_usd: now.cost_usd.map(|usd| (usd - earlier.cost_usd.unwrap_or(0.0)).max(0.0)),
    }
}

pub fn query_history(start: &Start, link: &Link) -> Result<()> {
    let variable = |name| start.launch.environment.get(name).map(PathBuf::from);
    let home = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".claude"));
    if let Purpose::List(directory) = &start.launch.purpose {
        list(host::entries(&home.join("projects")), directory, link);
        return Ok(());
    }
    let thread = start.launch.purpose.thread().unwrap_or_default();
    let missing = || failure::not_resumed(thread, Error::new(Code::AgentError, "its file is gone"));
    replay(&thread_file(&home, thread).ok_or_else(missing)?, link);
    Ok(())
}

/// The latest first, as in Claude Code's own picker.
fn list(folders: impl Iterator<Item = PathBuf>, directory: &Path, link: &Link) {
    let plain = |unit| char::from_u32(u32::from(unit)).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let name: String = directory.to_string_lossy().encode_utf16().map(plain).take(LONGEST_FOLDER_NAME).collect();
    let is_named = |folder: &PathBuf| {
        let own = folder.file_name().unwrap_or_default().to_string_lossy();
        own == name || (name.len() == LONGEST_FOLDER_NAME && own.starts_with(&name))
    };
    let files =
        folders.filter(is_named).flat_map(|folder| host::matching(&folder, "*.jsonl")).filter(|file| file.is_file());
    let mut files: Vec<_> = files.map(|file| (file.metadata().and_then(|about| about.modified()).ok(), file)).collect();
    files.sort();
    for (modified, file) in files.into_iter().rev().take(LISTED_THREADS) {
        let first = rows::<HistoryRow>(&file, r#""user""#).find_map(|row| Some((prompt(&row)?, row.cwd)));
        let Some((first_prompt, began_in)) = first else { continue };
        // Several directories can share a folder's name.
        if began_in.as_deref() != Some(directory) {
            continue;
        }
        link.report(Update::Listed(NativeThread {
            thread_id: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            title: title(&file).unwrap_or(first_prompt),
            updated_at: modified.and_then(|time| Timestamp::try_from(time).ok()),
            conversation_id: None,
        }));
    }
}

/// The user's latest, or else the model's.
fn title(file: &Path) -> Option<String> {
    let mut by_user = None;
    let mut by_model = None;
    for row in rows::<TitleRow>(file, r#"Title":"#) {
        by_user = row.custom_title.or(by_user);
        by_model = row.ai_title.or(by_model);
    }
    by_user.or(by_model)
}

fn replay(file: &Path, link: &Link) {
    let thread = thread_rows(file);
    let mut reader = ClaudeTurnReader::new(link.clone());
    for row in rows::<HistoryRow>(file, r#""uuid""#) {
        // The results of calls made side by side hang off the thread.
        let hangs_off = row.call_row.as_ref().is_some_and(|call_row| thread.contains(call_row));
        if row.links.is_sidechain || !(thread.contains(&row.links.uuid) || hangs_off) {
            continue;
        }
        match prompt(&row) {
            Some(prompt) => link.report(Update::Prompt(prompt)),
            // Only a live retry fails it.
            None => reader.read(row.message).unwrap_or(()),
        }
    }
}

/// The rows form a tree, since a person can go back and ask again. The last one's ancestors are the thread.
fn thread_rows(file: &Path) -> HashSet<String> {
    let mut parents = HashMap::new();
    let mut last = None;
    for row in rows::<RowLinks>(file, r#""uuid""#).filter(|row| !row.is_sidechain) {
        last = Some(row.uuid.clone());
        parents.insert(row.uuid, row.parent_uuid.or(row.logical_parent_uuid));
    }
    let mut thread = HashSet::new();
    while let Some(id) = last {
        last = parents.remove(&id).flatten();
        thread.insert(id);
    }
    thread
}

/// What the user typed, if the row holds that.
fn prompt(row: &HistoryRow) -> Option<String> {
    let ClaudeMessage::User { message } = &row.message else { return None };
    if row.is_meta || row.is_compact_summary || row.links.is_sidechain {
        return None;
    }
    let mut typed = String::new();
    for block in &message.content {
        if let MessageBlock::Text { text } = block {
            typed += text;
        }
    }
    if typed.is_empty() { None } else { Some(typed) }
}

/// The rows that are a `T`. Only lines that hold `word` are parsed, since a file can be very large.
fn rows<T: DeserializeOwned>(file: &Path, word: &'static str) -> impl Iterator<Item = T> + use<T> {
    let lines =
        std::fs::File::open(file).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines
        .filter(move |line| memchr::memmem::find(line, word.as_bytes()).is_some())
        .filter_map(|line| serde_json::from_slice(&line).ok())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::process::{WaitId, WaitIdOptions, waitid};

    use super::*;

    #[test]
    fn a_process_holds_its_thread_only_until_it_is_killed() {
        let home = tempfile::tempdir().unwrap();
        let mut command = host::process::command("/bin/cat", &Default::default(), home.path());
        let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
        let now = jiff::Timestamp::now().as_millisecond();
        let entry = serde_json::json!({"pid": child.id(), "sessionId": "thread", "startedAt": now});
        std::fs::create_dir(home.path().join(REGISTRY)).unwrap();
        std::fs::write(home.path().join(REGISTRY).join("1.json"), entry.to_string()).unwrap();
        let holder = || holder(home.path(), "thread", &Paths::find().unwrap());
        assert_eq!(holder(), Some(child.id()));

        child.kill().unwrap();
        let pid = rustix::process::Pid::from_child(&child);
        waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        assert_eq!(holder(), None);
        child.wait().unwrap();
    }
}
