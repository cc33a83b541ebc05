//! Claude Code's stored sessions. Its protocol has no way to list or read them, so its files are read.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::turn::TurnReader;
use crate::agent::{Link, Start, Update, Wire, deduct, failure, items, text};
use crate::policy::Turn;
use crate::task::limits::LISTED_THREADS;
use crate::task::{Code, Error, NativeThread, Position, Purpose, Result};

/// A longer folder name is cut here, and ends in a hash.
const LONGEST_FOLDER_NAME: usize = 200;
/// A session is registered within this many seconds of its process's start.
const REGISTRATION_SECONDS: u64 = 60;

/// The flags that choose the session. Claude Code would let two processes write one, so that is refused here.
pub fn arguments(purpose: &Purpose, home: &Path) -> Result<Vec<String>> {
    Ok(match purpose {
        Purpose::Keep => Vec::new(),
        Purpose::Resume(thread) => match holder(home, thread) {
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

/// A killed process leaves its entry behind, and its pid may be another's by now.
fn holder(home: &Path, thread: &str) -> Option<u32> {
    files_in(&home.join("sessions"), "json").find_map(|file| {
        let entry: Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        let pid = u32::try_from(entry["pid"].as_u64().filter(|_| entry["sessionId"] == thread)?).ok()?;
        let (pids, mut system) = ([sysinfo::Pid::from_u32(pid)], sysinfo::System::new().ok()?);
        let only = sysinfo::ProcessesToUpdate::Some(&pids);
        system.refresh_processes_specifics(only, true, sysinfo::ProcessRefreshKind::nothing());
        let started = system.process(pids[0])?.start_time();
        (started.abs_diff(entry["startedAt"].as_u64()? / 1000) <= REGISTRATION_SECONDS).then_some(pid)
    })
}

pub fn content(turn: &Turn) -> Value {
    if turn.images.is_empty() {
        return json!(turn.prompt);
    }
    let images = turn.images.iter().map(|image| {
        json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
    });
    images.chain([json!({"type": "text", "text": turn.prompt})]).collect()
}

/// Follows a turn's place in its session, and keeps earlier turns out of its totals.
pub struct Place {
    /// The `session` of a reply to `get_usage`, from before the turn.
    earlier_usage: Value,
}

impl Place {
    /// `hello` is how the handshake went. Claude Code opens the session before it answers.
    pub async fn find(wire: &mut Wire, purpose: &Purpose, hello: &Result<Value>) -> Result<Self> {
        let Some(thread) = purpose.thread() else { return Ok(Self { earlier_usage: Value::Null }) };
        hello.as_ref().map_err(|error| failure::not_resumed(thread, error.clone()))?;
        let usage = super::control(wire, json!({"subtype": "get_usage", "skip_behaviors": true})).await?;
        Ok(Self { earlier_usage: usage["session"].clone() })
    }

    pub fn read(&self, message: &mut Value, link: &Link) {
        let is_own = message["parent_tool_use_id"].is_null() && message["error"].is_null();
        let mark = match message["type"].as_str() {
            Some("system") if message["subtype"] == "init" => None,
            Some("assistant") if is_own => message["uuid"].as_str().map(String::from),
            Some("result") if self.earlier_usage.is_object() => return self.deduct(message),
            _ => return,
        };
        link.report(Update::Position(Position { thread: text(&message["session_id"]), mark }));
    }

    fn deduct(&self, result: &mut Value) {
        deduct(&mut result["total_cost_usd"], &self.earlier_usage["total_cost_usd"]);
        deduct(&mut result["modelUsage"], &self.earlier_usage["model_usage"]);
        if let Some(models) = result["modelUsage"].as_object_mut() {
            models.retain(|_, usage| usage["outputTokens"] != 0 || usage["inputTokens"] != 0);
        }
    }
}

pub fn inquire(start: &Start, link: &Link) -> Result<()> {
    let variable = |name| start.launch.environment.get(name).map(PathBuf::from);
    let home = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".claude"));
    let folders = std::fs::read_dir(home.join("projects")).into_iter().flatten().flatten().map(|entry| entry.path());
    if let Purpose::List(directory) = &start.launch.purpose {
        list(folders, directory, link);
        return Ok(());
    }
    let thread = start.launch.purpose.thread().unwrap_or_default();
    let mut files = folders.map(|folder| folder.join(format!("{thread}.jsonl")));
    let missing = || failure::not_resumed(thread, Error::new(Code::AgentError, "its file is gone"));
    replay(&files.find(|file| file.is_file()).ok_or_else(missing)?, link);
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
    let files = folders.filter(is_named).flat_map(|folder| files_in(&folder, "jsonl"));
    let mut files: Vec<_> = files.map(|file| (file.metadata().and_then(|about| about.modified()).ok(), file)).collect();
    files.sort();
    for (modified, file) in files.into_iter().rev().take(LISTED_THREADS) {
        // Several directories can share a folder's name.
        let first = rows(&file, r#""user""#).find(|row| prompt(row).is_some());
        let Some(first) = first.filter(|row| Path::new(&text(&row["cwd"])) == directory) else { continue };
        let titles: Vec<Value> = rows(&file, r#"Title":"#).collect();
        let title =
            ["customTitle", "aiTitle"].iter().find_map(|key| titles.iter().rev().find_map(|row| row[key].as_str()));
        link.report(Update::Listed(NativeThread {
            thread_id: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            title: title.map(String::from).or_else(|| prompt(&first)).unwrap_or_default(),
            updated_at: modified.and_then(|time| Timestamp::try_from(time).ok()),
            conversation_id: None,
        }));
    }
}

/// The rows form a tree, since a person can go back and ask again. The last one's ancestors are the thread.
fn replay(file: &Path, link: &Link) {
    let messages = || rows(file, r#""uuid""#).filter(|row| row["isSidechain"] != true && row["uuid"].is_string());
    let (mut parents, mut last) = (HashMap::new(), None);
    for row in messages() {
        // After a compaction, the link to what came before has another name.
        let parent = row["parentUuid"].as_str().or(row["logicalParentUuid"].as_str()).map(String::from);
        last = Some(text(&row["uuid"]));
        parents.insert(text(&row["uuid"]), parent);
    }
    let mut thread = std::collections::HashSet::new();
    while let Some(id) = last {
        last = parents.remove(&id).flatten();
        thread.insert(id);
    }
    let mut reader = TurnReader::new(link.clone());
    // The results of calls made side by side hang off the thread.
    let belongs =
        |row: &Value| thread.contains(&text(&row["uuid"])) || thread.contains(&text(&row["sourceToolAssistantUUID"]));
    for row in messages().filter(belongs) {
        match prompt(&row) {
            Some(prompt) => link.report(Update::Prompt(prompt)),
            // Only a live retry fails it.
            None => reader.read(row).unwrap_or(()),
        }
    }
}

/// What the user typed, if the row holds that.
fn prompt(row: &Value) -> Option<String> {
    let is_typed =
        row["type"] == "user" && ["isMeta", "isSidechain", "isCompactSummary"].iter().all(|key| row[key] != true);
    let content = &row["message"]["content"];
    let blocks = items(content).iter().filter_map(|block| block["text"].as_str());
    Some(content.as_str().into_iter().chain(blocks).collect::<String>()).filter(|typed| is_typed && !typed.is_empty())
}

/// Only lines that hold `word` are parsed, since a file can be very large.
fn rows(file: &Path, word: &'static str) -> impl Iterator<Item = Value> + use<> {
    let lines =
        std::fs::File::open(file).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines
        .filter(move |line| memchr::memmem::find(line, word.as_bytes()).is_some())
        .filter_map(|line| serde_json::from_slice(&line).ok())
}

fn files_in(folder: &Path, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| path.extension().is_some_and(|own| own == extension) && path.is_file())
}
