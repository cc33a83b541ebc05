//! Reads and writes JSON-RPC for the MCP and ACP doors. Their libraries drop a request that they cannot parse, and
//! queue replies without limit.

use std::fmt;
use std::sync::Arc;

use futures::Stream;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot, watch};

use crate::agent::clip;
use crate::task::limits::{LINE_BYTES, UNREAD_REPLY_BYTES};

const PARSE_ERROR: i64 = -32700;

/// What a client's message turned out to be.
pub enum ClientInput {
    /// JSON, which may still be no valid message.
    Json(Value),
    /// The error to send back.
    Refused(Value),
}

/// What is wrong with a text alone, such as half an emoji or a byte that is no UTF-8, becomes U+FFFD.
pub fn read(mut bytes: Vec<u8>) -> ClientInput {
    let is_too_long = bytes.len() > LINE_BYTES;
    let has_few_values = clip::mend(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let problem = if is_too_long {
        "it is over 32 MiB".to_owned()
    } else if !has_few_values {
        "it has over 100,000 values".to_owned()
    } else {
        match serde_json::from_str(text) {
            Ok(message) => return ClientInput::Json(message),
            Err(cause) => cause.to_string(),
        }
    };
    let envelope = Envelope::of(text);
    let error = json!({"code": PARSE_ERROR, "message": format!("errand cannot read the message: {problem}")});
    let failure = json!({"jsonrpc": "2.0", "id": envelope.id, "error": error});
    // The request of errand's that it answers fails, and does not wait for ever.
    if envelope.is_reply { ClientInput::Json(failure) } else { ClientInput::Refused(failure) }
}

/// As much of a broken message's top level as can be read.
#[derive(Default)]
struct Envelope {
    id: Value,
    is_reply: bool,
}

impl Envelope {
    fn of(text: &str) -> Self {
        let mut envelope = Self::default();
        // It keeps what came before the fault.
        let _ = serde_json::Deserializer::from_str(text).deserialize_map(&mut envelope);
        envelope
    }
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<(), Fields::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            self.is_reply |= key == "result" || key == "error";
            if key == "id" {
                self.id = json!(fields.next_value::<rmcp::model::RequestId>()?);
            } else {
                // serde_json skips a value of any depth.
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// The client's messages, one to a line. None is read while the client leaves too many replies unread.
pub fn messages(input: impl AsyncRead + Unpin + Send, outbox: Outbox) -> impl Stream<Item = Value> + Send {
    futures::stream::unfold((BufReader::new(input), outbox), |(mut input, outbox)| async move {
        loop {
            // Otherwise a burst of requests would all be read before the first is answered.
            tokio::task::yield_now().await;
            outbox.until_unwritten_is_at_most(UNREAD_REPLY_BYTES).await;
            let line = next_line(&mut input).await.ok().filter(|line| !line.is_empty())?;
            if line.trim_ascii().is_empty() {
                continue;
            }
            match read(line) {
                ClientInput::Json(message) => return Some((message, (input, outbox))),
                ClientInput::Refused(error) => drop(outbox.send(error.to_string())),
            }
        }
    })
}

/// Empty at the end of the input. Of a line over the limit, only enough is kept to show that.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut next_piece = async || {
        let mut piece = Vec::new();
        (&mut *input).take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut piece).await.map(|_| piece)
    };
    let goes_on = |piece: &[u8]| piece.len() > LINE_BYTES && !piece.ends_with(b"\n");
    let line = next_piece().await?;
    if goes_on(&line) {
        while goes_on(&next_piece().await?) {}
    }
    Ok(line)
}

/// Lines on their way to the client. They are written whole and in order.
#[derive(Clone)]
pub struct Outbox {
    lines: mpsc::UnboundedSender<QueuedLine>,
    unwritten_bytes: Arc<watch::Sender<usize>>,
}

struct QueuedLine {
    text: String,
    written: oneshot::Sender<()>,
}

impl Outbox {
    pub fn new(mut output: impl AsyncWrite + Unpin + Send + 'static) -> Self {
        let (lines, mut queued) = mpsc::unbounded_channel();
        let unwritten_bytes = Arc::new(watch::Sender::new(0));
        let outbox = Self { lines, unwritten_bytes: unwritten_bytes.clone() };
        tokio::spawn(async move {
            while let Some(QueuedLine { text, written }) = queued.recv().await {
                if output.write_all(text.as_bytes()).await.is_err() || output.flush().await.is_err() {
                    return;
                }
                unwritten_bytes.send_modify(|bytes| *bytes -= text.len());
                let _ = written.send(());
            }
        });
        outbox
    }

    /// Queues the line at once. The future says whether it was written, and need not be awaited.
    pub fn send(&self, mut text: String) -> impl Future<Output = io::Result<()>> + use<> {
        text.push('\n');
        self.unwritten_bytes.send_modify(|bytes| *bytes += text.len());
        let (written, outcome) = oneshot::channel();
        // If the client has gone, the outcome says so.
        let _ = self.lines.send(QueuedLine { text, written });
        async { outcome.await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    /// Whether a write has failed.
    pub fn is_broken(&self) -> bool {
        self.lines.is_closed()
    }

    /// Also returns once a write has failed.
    pub async fn until_unwritten_is_at_most(&self, most_bytes: usize) {
        let mut unwritten = self.unwritten_bytes.subscribe();
        tokio::select! {
            _ = unwritten.wait_for(|bytes| *bytes <= most_bytes) => {}
            () = self.lines.closed() => {}
        }
    }
}
