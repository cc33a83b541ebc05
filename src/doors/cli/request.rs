//! Turns the arguments of `run`, its stdin and its schema file into a request.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;

use super::args::Run;
use super::output;
use crate::task::limits::{PROMPT_BYTES, SCHEMA_BYTES};
use crate::task::{Error, Request, RequestHead, Result, TaskOptions, text};

/// After this long, a wait for stdin is explained.
const STDIN_PATIENCE: Duration = Duration::from_secs(3);

pub fn read(run: Run) -> Result<Request> {
    // First, since its file may be /dev/stdin.
    let output_schema = run.schema.as_deref().map(read_schema).transpose()?;
    let (prompt, description) = if run.prompt == "-" {
        (read_stdin()?, run.description)
    } else {
        match attachment()? {
            Some(input) => {
                (format!("{}\n\n{}", run.prompt, text::fence("stdin", &input)), run.description.or(Some(run.prompt)))
            }
            None => (run.prompt, run.description),
        }
    };
    let (provider, providers) =
        if run.provider.len() > 1 { (None, run.provider) } else { (run.provider.into_iter().next(), Vec::new()) };
    Ok(Request {
        head: RequestHead { provider, providers, prompt, description, id: run.id },
        options: TaskOptions { output_schema, ..run.options },
    })
}

/// What was piped or redirected in, to go with the prompt.
fn attachment() -> Result<Option<String>> {
    if std::io::stdin().is_terminal() || is_idle_socket() {
        return Ok(None);
    }
    // A slow command's text must not be lost, so the wait has no limit.
    let (_reading, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(STDIN_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            output::note("Reading stdin to its end… To run without it, add </dev/null.");
        }
    });
    Ok(Some(read_stdin()?).filter(|input| !input.trim().is_empty()))
}

/// Node gives each child a socket for stdin, and leaves it open. A shell's `|` is no socket.
fn is_idle_socket() -> bool {
    let stdin = std::io::stdin();
    let patience = Timespec::try_from(STDIN_PATIENCE).ok();
    let is_socket = rustix::fs::fstat(&stdin).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_socket());
    let poll = || rustix::event::poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref());
    let is_idle = is_socket && rustix::io::retry_on_intr(poll) == Ok(0);
    if is_idle {
        output::note("Nothing came on stdin, so the task goes without it. Close stdin to skip this wait.");
    }
    is_idle
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    // Enough to be over the limit even as UTF-16, without reading an endless input to its end.
    let most = 2 * PROMPT_BYTES + 8;
    std::io::stdin().take(most as u64).read_to_end(&mut bytes).map_err(|cause| {
        Error::invalid(format!("cannot read stdin: {cause}"), "Pipe text in, or redirect it from /dev/null.")
    })?;
    let (text, is_malformed) = text::decode(&bytes);
    if is_malformed && bytes.len() < most {
        if text.contains('\0') {
            return Err(Error::invalid("stdin is not UTF-8 text", "Convert it, for example with iconv."));
        }
        // A diff or a log may quote a file in any encoding.
        output::note("Some bytes on stdin are not UTF-8. The agent gets \u{fffd} in their place.");
    }
    Ok(text)
}

fn read_schema(file: &Path) -> Result<serde_json::Value> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {}: {cause}", file.display()), "Name a file that holds a JSON Schema.")
    };
    // Indentation and UTF-16 do not count towards the limit.
    let mut bytes = Vec::new();
    let most = 16 * SCHEMA_BYTES;
    let read = std::fs::File::open(file).and_then(|file| file.take(most as u64).read_to_end(&mut bytes));
    if read.map_err(|cause| unreadable(&cause))? == most {
        return Err(crate::policy::schema::too_large());
    }
    match text::decode(&bytes) {
        (_, true) => Err(unreadable(&"it is not UTF-8 text").hint("Save the file as UTF-8.")),
        (json, false) => serde_json::from_str(&json)
            .map_err(|cause| unreadable(&text::explain_syntax(&format!("it is not plain JSON: {cause}"), &json))),
    }
}
