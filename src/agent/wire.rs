//! Lines of JSON over an agent's pipes. It knows no protocol, bounds memory, and passes over junk.

mod log;

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use super::{Link, Update, clip, failure};
use crate::task::limits::{EVENT_BYTES, LINE_BYTES};
use crate::task::{Code, Error, Result, Secrets};
use log::{Direction, WireLog};

const READ_BYTES: usize = 64 * 1024;
/// A long line is clipped as it arrives, whenever it has grown by this much.
const CLIP_STEP: usize = 3 << 20;

pub struct Wire {
    pub lines: Lines<pipe::Receiver>,
    pub writer: Writer,
}

impl Wire {
    pub fn new(stdin: pipe::Sender, stdout: pipe::Receiver, link: Link) -> Self {
        Self { lines: Lines::new(stdout, link), writer: Writer::new(stdin) }
    }

    /// At the level `trace`, has each line to and from this process logged.
    pub fn log_lines(&mut self, pid: u32, secrets: &Secrets) {
        self.lines.log = WireLog::new(Direction::FromAgent, pid, secrets).map(Box::new);
        self.writer.log = WireLog::new(Direction::ToAgent, pid, secrets).map(Box::new);
    }

    pub fn send(&self, message: &serde_json::Value) {
        self.writer.send(message.to_string());
    }

    /// The next message. Safe to cancel. The end of the output is an error: a turn ends by protocol.
    pub async fn receive(&mut self) -> Result<serde_json::Value> {
        loop {
            let line = self.lines.next().await?;
            match serde_json::from_str(&line) {
                Ok(message) => return Ok(message),
                Err(_) => self.lines.junk(line.as_bytes()),
            }
        }
    }
}

/// Writes in the background, so that an agent that does not read cannot keep its output from being read.
pub struct Writer {
    queue: mpsc::Sender<String>,
    task: tokio::task::AbortHandle,
    log: Option<Box<WireLog>>,
}

impl Writer {
    /// An agent that has left this many replies unread will not miss the next.
    const BACKLOG: usize = 4096;

    fn new(mut stdin: pipe::Sender) -> Self {
        let (queue, mut lines) = mpsc::channel::<String>(Self::BACKLOG);
        let task = tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                stdin.write_all((line + "\n").as_bytes()).await?;
            }
            io::Result::Ok(())
        });
        Self { queue, task: task.abort_handle(), log: None }
    }

    /// A closed pipe shows up as the end of the agent's output.
    pub fn send(&self, line: String) {
        if let Some(log) = &self.log {
            log.message(line.as_bytes());
        }
        let _ = self.queue.try_send(line);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// The line's length before any clipping.
    length: usize,
    /// Set once the current line is known not to be a message.
    is_junk: bool,
    link: Link,
    log: Option<Box<WireLog>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    fn new(reader: R, link: Link) -> Self {
        Self {
            reader: BufReader::with_capacity(READ_BYTES, reader),
            line: Vec::new(),
            length: 0,
            is_junk: false,
            link,
            log: None,
        }
    }

    /// The next line that starts like a JSON object. Safe to cancel.
    pub async fn next(&mut self) -> Result<String> {
        loop {
            if self.reader.buffer().is_empty() {
                // Lets the supervisor empty its queue before more is read.
                tokio::task::yield_now().await;
            }
            let buffer = self.reader.fill_buf().await.map_err(|_| failure::closed())?;
            let newline = memchr::memchr(b'\n', buffer);
            let is_last = buffer.is_empty();
            let mut piece = &buffer[..newline.unwrap_or(buffer.len())];
            let used = newline.map_or(buffer.len(), |at| at + 1);
            if self.line.is_empty() {
                piece = piece.trim_ascii_start();
                self.length = 0;
                self.is_junk = piece.first().is_some_and(|first| *first != b'{');
            }
            if self.is_junk {
                piece = &piece[..piece.len().min(EVENT_BYTES.saturating_sub(self.line.len()))];
            } else if self.length + piece.len() > LINE_BYTES {
                return Err(Error::new(Code::OutputTooLarge, "the agent sent a single message of over 32 MiB")
                    .hint("Ask for a shorter answer."));
            }
            let has_grown = self.length / CLIP_STEP < (self.length + piece.len()) / CLIP_STEP;
            self.length += piece.len();
            self.line.extend_from_slice(piece);
            self.reader.consume(used);
            if has_grown {
                clip::unfinished(&mut self.line);
            }
            if is_last && self.line.is_empty() {
                return Err(failure::closed());
            }
            if (newline.is_some() || is_last) && !self.line.is_empty() {
                let mut line = std::mem::take(&mut self.line);
                let is_message = !self.is_junk && clip::to_fit(&mut line);
                match &self.log {
                    Some(log) if is_message => log.message(&line),
                    Some(log) => log.junk(&line),
                    None => {}
                }
                if is_message {
                    return Ok(String::from_utf8(line)
                        .unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned()));
                }
                self.junk(&line);
            }
        }
    }

    pub fn junk(&self, line: &[u8]) {
        self.link
            .report(Update::Log(String::from_utf8_lossy(&line[..line.len().min(EVENT_BYTES)]).into_owned() + "\n"));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::agent::Message;

    /// A line without its ending, and whether it is a message.
    fn line() -> impl Strategy<Value = (Vec<u8>, bool)> {
        let message =
            any::<String>().prop_map(|text| serde_json::json!({"text": text + "\n\"}"}).to_string().into_bytes());
        let junk = ("[^{\\s]", prop::collection::vec(prop_oneof![Just(b'{'), 11..=u8::MAX], 0..20))
            .prop_map(|(first, rest)| [first.into_bytes(), rest].concat());
        prop_oneof![message.prop_map(|line| (line, true)), junk.prop_map(|line| (line, false))]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn messages_come_out_whole_and_junk_is_logged_however_reads_are_cut(
            lines in prop::collection::vec(("[ \t\r\n]{0,3}", line(), "\r?"), 0..12),
            last_ending in "\n?",
            read_bytes in 1..40_usize,
        ) {
            let written = lines.iter().map(|(gap, (line, _), end)| [gap.as_bytes(), line, end.as_bytes()].concat());
            let input = [written.collect::<Vec<_>>().join(&b'\n'), last_ending.into_bytes()].concat();
            let (link, mut reports) = Link::new(CancellationToken::new());
            let mut reader = Lines { reader: BufReader::with_capacity(read_bytes, &input[..]), ..Lines::new(&[][..], link) };
            let mut found = Vec::new();
            loop {
                // Polled once and dropped, as when another branch of a `select!` wins.
                let next = reader.next().now_or_never().unwrap_or_else(|| futures::executor::block_on(reader.next()));
                while let Ok(Message::Update(Update::Log(junk))) = reports.try_recv() {
                    found.push((junk.trim_end_matches('\n').to_owned(), false));
                }
                let Ok(message) = next else { break };
                found.push((message, true));
            }
            let expected = lines.iter().map(|(_, (line, is_message), end)| (String::from_utf8_lossy(line).into_owned() + end, *is_message));
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
