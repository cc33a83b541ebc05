//! Shows a long text in the user's pager.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::screen::Screen;
use super::{output, run};
use crate::host::{self, process};
use crate::task::{Error, Result};

/// In order. One that is set and empty turns paging off.
const VARIABLES: [&str; 2] = ["ERRAND_PAGER", "PAGER"];
/// With colours, whatever the user's `LESS` says.
const USUAL_PAGER: &str = "less -R";
/// What a shell exits with if it finds no such program, or cannot run it.
const NOT_STARTED: [i32; 2] = [126, 127];

/// Prints it directly if stdout is no terminal, or there is no pager.
pub fn page(text: &str) -> Result<()> {
    let Some(pager) = chosen() else { return output::raw(text) };
    // A pager takes Ctrl-C for itself, and errand must not hand the terminal back to the shell meanwhile.
    let _interrupts = run::interrupts()?;
    let has_shown = run_pager(&pager, text).map_err(|cause| Error::internal("run the pager", cause))?;
    if has_shown { Ok(()) } else { output::raw(text) }
}

fn chosen() -> Option<String> {
    if !Screen::stdout().is_terminal() || std::env::var_os("TERM").is_none_or(|name| name == "dumb") {
        return None;
    }
    match VARIABLES.into_iter().find_map(|name| std::env::var(name).ok()) {
        Some(named) => Some(named).filter(|named| !named.trim().is_empty()),
        None => which::which("less").is_ok().then(|| USUAL_PAGER.into()),
    }
}

/// Returns whether it started. It is the user's own program, and gets the user's environment.
fn run_pager(pager: &str, text: &str) -> std::io::Result<bool> {
    let mut environment = host::environment();
    // As under git: a text that fits is printed and left on the screen.
    environment.entry("LESS".into()).or_insert("FRX".into());
    let mut command = process::command("/bin/sh", &environment, Path::new("."));
    let mut child = command.args(["-c", pager]).stdin(Stdio::piped()).spawn()?;
    // The reader may quit before the end.
    let _ = child.stdin.take().expect("it is piped").write_all(text.as_bytes());
    Ok(child.wait()?.code().is_none_or(|code| !NOT_STARTED.contains(&code)))
}
