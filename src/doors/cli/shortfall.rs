//! What this machine lacks of the full sandbox, for `doctor` and the dry-run.

use super::screen::{NOTABLE, PLAIN, Screen};
use crate::sandbox::Shortfall;

pub fn describe(Shortfall { cause, missing, remedy, commands }: &Shortfall) -> String {
    let screen = Screen::stdout();
    let mut lines = vec![screen.advice(&screen.paint(&NOTABLE, "Not the full sandbox: "), &format!("{cause}."))];
    lines.extend(missing.iter().map(|sentence| screen.advice("- ", sentence)));
    if !remedy.is_empty() {
        lines.push(screen.advice("", remedy));
    }
    // A command is never wrapped, so that it can be copied.
    lines.extend(commands.iter().map(|command| format!("  {}", screen.paint(&PLAIN, command))));
    lines.join("\n")
}
