//! Who is at the command line.

use crate::parents::recognition::is_in_agents_shell;
use crate::task::Caller;

/// A parent model that reads of `--cap` or `errand approve` in a hint may well try it in its own shell.
pub fn caller() -> Caller {
    let mut caller = if is_in_agents_shell() { Caller::agents_shell("cli") } else { Caller::person("cli") };
    caller.workspace = std::env::current_dir().ok();
    caller
}
