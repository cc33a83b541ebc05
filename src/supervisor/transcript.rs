//! Keeps an agent's words: scrubbed, within their limits, and gathered into few writes.

use crate::policy::{Handshake, Model, Payer};
use crate::store::NewEvent;
use crate::task::limits::{ANSWER_BYTES, EVENT_BYTES, EVENT_BYTES_PER_TASK, EVENTS_PER_TASK, MESSAGE_BYTES};
use crate::task::{Error, EventKind, Scrubber, Secrets, ToolCall, text};

/// A large text is scrubbed in slices, so that it is never held twice.
const SLICE_BYTES: usize = 64 * 1024;
/// Of one tool call's output. The agent has seen all of it; a person needs only a taste.
const TOOL_OUTPUT_BYTES: usize = 32 * 1024;
/// An agent need not end its calls.
const MOST_STREAMS: usize = 256;

pub struct Transcript {
    secrets: Secrets,
    /// One for each kind and call, oldest first. Their chunks may alternate.
    streams: Vec<ScrubbedStream>,
    pending: Vec<NewEvent>,
    events: usize,
    event_bytes: usize,
    is_full: bool,
    answer: String,
    answer_cut: bool,
    answer_is_over: bool,
}

struct ScrubbedStream {
    scrubber: Scrubber,
    kind: EventKind,
    call: Option<String>,
    bytes: usize,
}

impl Transcript {
    pub fn new(secrets: Secrets) -> Self {
        let (streams, pending, answer) = Default::default();
        Self {
            secrets,
            streams,
            pending,
            events: 0,
            event_bytes: 0,
            is_full: false,
            answer,
            answer_cut: false,
            answer_is_over: false,
        }
    }

    /// A short line of the agent's, safe to store.
    pub fn label(&self, text: &str) -> String {
        text::label(&self.secrets.scrub(text::cut(text, SLICE_BYTES)))
    }

    pub fn scrub(&self, text: &str) -> String {
        self.secrets.scrub(text)
    }

    /// Adds an event that is whole in itself.
    pub fn note(&mut self, kind: EventKind, call: Option<&str>, text: &str) {
        let call = call.map(|call| self.label(call));
        self.pause();
        if kind == EventKind::ToolEnd {
            self.flush(|stream| stream.call == call, Scrubber::finish);
            self.streams.retain(|stream| stream.call != call);
        }
        self.add(kind, call, &self.label(text));
    }

    /// Shows the last letters of a stream, which were held back only as a secret's possible start.
    pub fn pause(&mut self) {
        self.flush(|stream| stream.kind != EventKind::Log, Scrubber::pause);
    }

    /// Adds an event that names a tool call.
    pub fn note_call(&mut self, kind: EventKind, call: &ToolCall) {
        // A secret of several lines is recognised only as it stands.
        let detail = self.scrub(text::cut(&call.detail, SLICE_BYTES));
        self.note(kind, Some(&call.id), &text::call_label(&call.name, &detail));
        if !self.is_full
            && let Some(event) = self.pending.last_mut()
        {
            event.tool_kind = Some(call.kind);
        }
    }

    /// Adds the next chunk of a stream. Text also goes to the answer.
    pub fn stream(&mut self, kind: EventKind, call: Option<&str>, chunk: &str) {
        let call = call.map(|call| self.label(call));
        let known = self.streams.iter().position(|stream| (stream.kind, &stream.call) == (kind, &call));
        let Some(at) = known.or_else(|| self.open_stream(kind, call.clone())) else { return };
        for slice in slices(chunk, SLICE_BYTES) {
            if self.is_full && (kind != EventKind::Text || (self.answer_cut && !self.answer_is_over)) {
                return;
            }
            let stream = &mut self.streams[at];
            if kind == EventKind::ToolOutput && stream.bytes >= TOOL_OUTPUT_BYTES {
                // What it holds back may be the start of a secret whose end is skipped.
                stream.scrubber = Scrubber::new(self.secrets.clone());
                return;
            }
            let safe = stream.scrubber.push(slice);
            stream.bytes += safe.len();
            self.take_safe(kind, call.clone(), &safe);
        }
    }

    pub fn begin_message(&mut self) {
        self.flush(|stream| matches!(stream.kind, EventKind::Text | EventKind::Reasoning), Scrubber::finish);
        self.answer_is_over = true;
    }

    /// Ends the current message, and returns the answer as it stands.
    pub fn answer(&mut self) -> &str {
        self.begin_message();
        &self.answer
    }

    pub fn replace_answer(&mut self, answer: &str) {
        self.begin_message();
        if self.answer.is_empty() {
            return self.stream(EventKind::Text, None, answer);
        }
        self.clear_answer();
        let mut scrubber = Scrubber::new(self.secrets.clone());
        slices(answer, SLICE_BYTES).for_each(|slice| self.extend_answer(&scrubber.push(slice)));
        self.extend_answer(&scrubber.finish());
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn take_pending(&mut self) -> Vec<NewEvent> {
        std::mem::take(&mut self.pending)
    }

    /// Ends all streams. Returns the answer, and whether it was cut.
    pub fn finish(&mut self) -> (String, bool) {
        self.flush(|_| true, Scrubber::finish);
        (std::mem::take(&mut self.answer), self.answer_cut)
    }

    fn open_stream(&mut self, kind: EventKind, call: Option<String>) -> Option<usize> {
        if self.streams.len() >= MOST_STREAMS {
            self.streams.remove(self.streams.iter().position(|stream| stream.call.is_some())?);
        }
        self.streams.push(ScrubbedStream { scrubber: Scrubber::new(self.secrets.clone()), kind, call, bytes: 0 });
        Some(self.streams.len() - 1)
    }

    /// Takes what the chosen streams hold back.
    fn flush(&mut self, is_chosen: impl Fn(&ScrubbedStream) -> bool, release: fn(&mut Scrubber) -> String) {
        let mut streams = std::mem::take(&mut self.streams);
        for stream in streams.iter_mut().filter(|stream| is_chosen(stream)) {
            self.take_safe(stream.kind, stream.call.clone(), &release(&mut stream.scrubber));
        }
        self.streams = streams;
    }

    fn take_safe(&mut self, kind: EventKind, call: Option<String>, safe: &str) {
        if kind == EventKind::Text && !safe.is_empty() {
            if self.answer_is_over {
                self.clear_answer();
            }
            self.extend_answer(safe);
        }
        slices(safe, EVENT_BYTES).for_each(|slice| self.add(kind, call.clone(), slice));
    }

    fn clear_answer(&mut self) {
        self.answer = String::new();
        self.answer_cut = false;
        self.answer_is_over = false;
    }

    fn extend_answer(&mut self, safe: &str) {
        if !self.answer_cut {
            let kept = text::cut(safe, ANSWER_BYTES - self.answer.len());
            self.answer_cut = kept.len() < safe.len();
            self.answer.push_str(kept);
        }
    }

    fn add(&mut self, kind: EventKind, call: Option<String>, text: &str) {
        if self.is_full {
            return;
        }
        self.event_bytes += text.len();
        self.is_full = self.events >= EVENTS_PER_TASK || self.event_bytes > EVENT_BYTES_PER_TASK;
        match self.pending.last_mut() {
            _ if self.is_full => {
                let text = "the transcript is full, so later events are not kept".into();
                self.pending.push(NewEvent::new(EventKind::Notice, text));
            }
            Some(last)
                if kind.is_stream()
                    && (last.kind, &last.call) == (kind, &call)
                    && last.text.len() + text.len() <= EVENT_BYTES =>
            {
                last.text.push_str(text);
            }
            _ => {
                self.events += 1;
                self.pending.push(NewEvent { call, ..NewEvent::new(kind, text.into()) });
            }
        }
    }
}

/// An error's message may quote the agent, and its hint may list what the agent offers.
pub fn scrub_error(error: Error, secrets: &Secrets) -> Error {
    let safe = |said: &str| text::cut(secrets.scrub(text::cut(said, SLICE_BYTES)).trim(), MESSAGE_BYTES).to_owned();
    Error { message: safe(&error.message), hint: safe(&error.hint), ..error }
}

/// `doctor` and `models` show all of it.
pub fn scrub_handshake(Handshake { version, payer, models }: Handshake, secrets: &Secrets) -> Handshake {
    let safe = |said: String| secrets.scrub(&said);
    let payer = match payer {
        Payer::Unknown => Payer::Unknown,
        Payer::Subscription(plan) => Payer::Subscription(safe(plan)),
        Payer::Login(account) => Payer::Login(safe(account)),
        Payer::ApiKey(source) => Payer::ApiKey(safe(source)),
    };
    let model = |Model { id, description, efforts, is_default }| Model {
        id: safe(id),
        description: safe(description),
        efforts: efforts.into_iter().map(safe).collect(),
        is_default,
    };
    Handshake { version: version.map(safe), payer, models: models.into_iter().map(model).collect() }
}

fn slices(mut text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let slice = text::cut(text, bytes);
        text = &text[slice.len()..];
        (!slice.is_empty()).then_some(slice)
    })
}
