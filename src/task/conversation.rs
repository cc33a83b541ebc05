//! Tasks that follow one another, and the thread in the agent's own history that holds them.

use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::limits::{EVENT_BYTES_PER_TASK, EVENTS_PER_TASK};
use super::{Event, EventKind, TaskOptions, ToolKind, Workspace, text};

/// Its turns are tasks. It is bound to one of its agent's threads for good.
#[derive(Clone, Debug, Serialize)]
pub struct Conversation {
    #[serde(rename = "conversation_id")]
    pub id: String,
    pub provider: String,
    /// `None` until a turn has reached the agent.
    #[serde(rename = "thread_id")]
    pub thread: Option<String>,
    pub title: String,
    pub cwd: Option<PathBuf>,
    pub updated_at: Timestamp,
    #[serde(skip)]
    pub beginning: Beginning,
}

/// What a conversation has before its first turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Beginning {
    /// What its first turn inherits.
    pub options: TaskOptions,
    pub workspace: Option<Workspace>,
    pub fork: Option<ForkPoint>,
    pub is_imported: bool,
    /// Where its agent starts when that is not in the task's directory. Some key their history by it.
    pub empty_directory: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForkPoint {
    pub conversation: String,
    pub thread: String,
    /// The last turn that the fork holds, if it ran through errand.
    pub turn: Option<i64>,
    /// Without one the whole thread is copied, so it must not have gone on since.
    pub mark: Option<String>,
}

/// How far a turn took its thread.
#[derive(Clone, Debug)]
pub struct Position {
    pub thread: String,
    /// The agent's name for that point, if it can fork there.
    pub mark: Option<String>,
}

/// What an agent is started for, as far as its own history goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// A turn that is left out of the history, where the agent allows that.
    #[default]
    OneShot,
    /// The first turn of a new thread.
    Keep,
    Resume(String),
    Fork {
        thread: String,
        mark: Option<String>,
    },
    /// A spare's: one of the three above, which its task will name.
    NamedLater,
    /// No turn: the threads of this directory.
    List(PathBuf),
    /// No turn: what this thread holds.
    Read(String),
}

impl Purpose {
    pub fn is_history_query(&self) -> bool {
        matches!(self, Self::List(_) | Self::Read(_))
    }

    /// The thread that must exist already.
    pub fn thread(&self) -> Option<&str> {
        match self {
            Self::Resume(thread) | Self::Fork { thread, .. } | Self::Read(thread) => Some(thread),
            Self::OneShot | Self::Keep | Self::NamedLater | Self::List(_) => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub prompt: String,
    pub answer: String,
    /// What was attached to the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<super::AttachedDiff>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

/// A thread in an agent's own history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NativeThread {
    pub thread_id: String,
    pub title: String,
    pub updated_at: Option<Timestamp>,
    /// The conversation that is bound to it.
    pub conversation_id: Option<String>,
}

/// An event of a conversation's history. A text is whole, not in pieces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EventKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_kind: Option<ToolKind>,
    pub text: String,
}

impl From<Event> for Entry {
    fn from(Event { kind, call, tool_kind, text, .. }: Event) -> Self {
        Self { kind, call, tool_kind, text }
    }
}

/// Oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub events: VecDeque<Entry>,
    /// It is the agent's own, with the turns added elsewhere. Otherwise it is errand's record.
    pub from_agent: bool,
    /// The oldest events were dropped.
    pub truncated: bool,
    #[serde(skip)]
    bytes: usize,
}

impl History {
    pub fn push(&mut self, kind: EventKind, call: Option<String>, text: String) {
        self.add(Entry { kind, call, tool_kind: None, text });
    }

    /// Joins the pieces of a stream, and keeps the whole within the limit for a transcript.
    pub fn add(&mut self, entry: Entry) {
        let Entry { kind, call, text, .. } = &entry;
        self.bytes += text.len();
        match self.events.back_mut() {
            Some(last) if kind.is_stream() && (last.kind, &last.call) == (*kind, call) => last.text += text,
            _ if text.is_empty() => {}
            _ => self.events.push_back(entry),
        }
        while (self.bytes > EVENT_BYTES_PER_TASK || self.events.len() > EVENTS_PER_TASK)
            && let Some(oldest) = self.events.pop_front()
        {
            self.bytes -= oldest.text.len();
            self.truncated = true;
        }
    }
}

/// Prompts, messages, answers and tool calls, without reasoning or the tools' output.
impl fmt::Display for History {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let render = |entry: &Entry| {
            let said = text::visible(entry.text.trim());
            match entry.kind {
                EventKind::Prompt | EventKind::Sent => Some(format!("\n> {}\n", said.replace('\n', "\n> "))),
                EventKind::Text => Some(said),
                EventKind::Tool => Some(format!("  → {said}")),
                EventKind::Denied => Some(format!("  ✗ denied: {said}")),
                _ => None,
            }
        };
        formatter.write_str(self.events.iter().filter_map(render).collect::<Vec<_>>().join("\n").trim())
    }
}
