//! Turns the arguments of `run`, its stdin and its schema file into a request.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::args::Run;
use super::output;
use crate::task::limits::{PROMPT_BYTES, SCHEMA_BYTES};
use crate::task::{Error, Request, Result, text};

/// A pipe that a caller merely left open looks like one whose writer is slow, so only time tells them apart.
const STDIN_PATIENCE: Duration = Duration::from_secs(3);

pub fn read(run: Run) -> Result<Request> {
    // First, since its file may be /dev/stdin.
    let output_schema = run.schema.as_deref().map(read_schema).transpose()?;
    let (prompt, description) = if run.prompt == "-" {
        (read_stdin()?, run.description)
    } else {
        match attachment(run.stdin)? {
            Some(input) => {
                (format!("{}\n\n{}", run.prompt, text::fence("stdin", &input)), run.description.or(Some(run.prompt)))
            }
            None => (run.prompt, run.description),
        }
    };
    let (provider, providers) =
        if run.provider.len() > 1 { (None, run.provider) } else { (run.provider.into_iter().next(), Vec::new()) };
    Ok(Request {
        provider,
        providers,
        prompt,
        description,
        cwd: run.cwd,
        model: run.model,
        effort: run.effort,
        access: run.access,
        diff: run.diff,
        timeout: run.timeout,
        cap: run.cap,
        revision: run.revision,
        preset: run.preset,
        in_place: run.in_place,
        blank: run.blank,
        check: run.check,
        output_schema,
        approvals: run.approvals,
        id: run.id,
        keep: run.keep,
        continue_from: run.continue_from,
        fork: run.fork,
        images: run.images,
        lookups: Default::default(),
    })
}

/// What was piped or redirected in, to go with the prompt.
fn attachment(is_promised: bool) -> Result<Option<String>> {
    let said = |input: String| Some(input).filter(|input| !input.trim().is_empty());
    if is_promised {
        let empty = || Error::invalid("stdin is empty", "Check the command before the pipe.");
        return said(read_stdin()?).ok_or_else(empty).map(Some);
    }
    if std::io::stdin().is_terminal() || !stdin_speaks()? {
        return Ok(None);
    }
    // Text that has begun is never cut short, so a long wait for its end is explained.
    let (_reading, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(STDIN_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            output::note("Reading stdin to its end…");
        }
    });
    read_stdin().map(said)
}

/// Whether stdin has data or ends before patience runs out.
fn stdin_speaks() -> Result<bool> {
    let (stdin, patience) = (std::io::stdin(), Timespec::try_from(STDIN_PATIENCE).ok());
    let poll = || rustix::event::poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref());
    let is_ready = rustix::io::retry_on_intr(poll).map_err(|cause| Error::internal("wait for stdin", cause))? > 0;
    if !is_ready {
        output::note(format_args!(
            "Nothing came on stdin in {} s, so the task goes without it. --stdin waits for it, and </dev/null skips it.",
            STDIN_PATIENCE.as_secs()
        ));
    }
    Ok(is_ready)
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    // Enough to be over the limit even as UTF-16, without reading an endless input to its end.
    let most = 2 * PROMPT_BYTES + 8;
    std::io::stdin().take(most as u64).read_to_end(&mut bytes).map_err(|cause| {
        Error::invalid(format!("cannot read stdin: {cause}"), "Pipe text in, or redirect it from /dev/null.")
    })?;
    match text::decode(&bytes) {
        (_, true) if bytes.len() < most => {
            Err(Error::invalid("stdin is not UTF-8 text", "Convert it, for example with iconv."))
        }
        (text, _) => Ok(text),
    }
}

fn read_schema(file: &Path) -> Result<serde_json::Value> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {}: {cause}", file.display()), "Name a file that holds a JSON Schema.")
    };
    // Indentation and UTF-16 do not count towards the limit.
    let (mut bytes, most) = (Vec::new(), 16 * SCHEMA_BYTES);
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
