//! errand's own log, which `ERRAND_LOG` turns up. It goes to stderr, which for a supervisor is a file.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use tracing::{Level, Metadata};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::writer::MakeWriterExt;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{fmt, registry};

use crate::task::{Code, Error, Result, text};

pub const LOG_VARIABLE: &str = "ERRAND_LOG";

/// An agent that floods its wire must not fill the disk. Past this size, a supervisor logs only warnings.
const SUPERVISOR_LOG_BYTES: usize = 32 << 20;

pub fn start_in_door() -> Result<()> {
    start(io::stderr)
}

pub fn start_in_supervisor() -> Result<()> {
    start(io::stderr.with_max_level(Level::WARN).or_else(|| BoundedStderr))
}

fn start(writer: impl for<'a> fmt::MakeWriter<'a> + Send + Sync + 'static) -> Result<()> {
    let value = std::env::var_os(LOG_VARIABLE).unwrap_or_default();
    let wanted = parse_filter(&value.to_string_lossy())?;
    // Other crates log whole messages, secrets included, so no filter lets them through.
    let is_shown = move |line: &Metadata| {
        is_ours(line.target()) && (*line.level() <= Level::WARN || wanted.would_enable(line.target(), line.level()))
    };
    // Reporting a failed write on the same stderr would panic.
    let lines = fmt::layer().with_writer(writer).with_ansi(false).log_internal_errors(false);
    tracing::subscriber::set_global_default(registry().with(lines).with(filter_fn(is_shown)))
        .map_err(|cause| Error::internal("start the log", cause))
}

fn parse_filter(value: &str) -> Result<Targets> {
    // A parent that is told to forward an unset variable may pass on the reference itself.
    if value.is_empty() || value.starts_with('$') {
        return Ok(Targets::new());
    }
    let refuse = |reason: String| {
        Error::new(Code::InvalidConfig, format!("{LOG_VARIABLE} is `{}`: {reason}", text::label(value)))
            .hint("Use `debug`, `trace`, or a filter such as `debug,errand::agent=trace`.")
    };
    let targets = value.parse::<Targets>().map_err(|cause| refuse(cause.to_string()))?;
    // A misspelt level parses as a target.
    if let Some((target, _)) = targets.iter().find(|(target, _)| !is_ours(target)) {
        return Err(refuse(format!("`{}` is neither a level nor a part of errand", text::label(target))));
    }
    Ok(targets)
}

fn is_ours(target: &str) -> bool {
    target == "errand" || target.starts_with("errand::")
}

/// Takes a whole line with each write.
struct BoundedStderr;

impl Write for BoundedStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        static OFFERED_BYTES: AtomicUsize = AtomicUsize::new(0);
        let before = OFFERED_BYTES.fetch_add(line.len(), Ordering::Relaxed);
        if before + line.len() <= SUPERVISOR_LOG_BYTES {
            io::stderr().write_all(line)?;
        } else if before <= SUPERVISOR_LOG_BYTES {
            io::stderr().write_all(b"The log is full, and only warnings follow.\n")?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
