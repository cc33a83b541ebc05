//! Shows on stderr what agents are doing, when that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::router::Router;
use crate::task::limits::{LABEL_BYTES, PAGE_BYTES};
use crate::task::{EventKind, Result, Task, text};

const TICK: Duration = Duration::from_millis(100);

pub struct Live {
    /// Hidden unless stderr is a terminal.
    spinner: ProgressBar,
    cursor: i64,
    /// The end of what the agent is writing or thinking.
    line: String,
}

impl Live {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed:.dim} {wide_msg:.dim}")
            .expect("the template is fixed");
        let spinner = ProgressBar::new_spinner().with_style(style);
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(TICK);
        }
        Self { spinner, cursor: 0, line: String::new() }
    }

    pub fn is_shown(&self) -> bool {
        !self.spinner.is_hidden()
    }

    pub fn update(&mut self, router: &Router, tasks: &[Task]) -> Result<()> {
        if !self.is_shown() {
            return Ok(());
        }
        let busy: Vec<String> = tasks
            .iter()
            .filter(|task| !task.state.is_final())
            .map(|task| format!("{} {}", task.provider, task.id))
            .collect();
        self.spinner.set_prefix(busy.join(", "));
        for event in router.records().events(tasks, self.cursor, 64 * PAGE_BYTES)? {
            self.cursor = event.cursor;
            match event.kind {
                EventKind::Text | EventKind::Reasoning => self.line += &event.text,
                EventKind::State => self.line = event.text + "\n",
                EventKind::Tool => self.spinner.println(format!("  → {}", event.text)),
                EventKind::Denied => self.spinner.println(format!("  ✗ denied: {}", event.text)),
                EventKind::Sent => self.spinner.println(format!("  ← {}", event.text)),
                EventKind::Asked | EventKind::Replied => {}
                EventKind::Notice | EventKind::Retry => self.spinner.println(format!("  ! {}", event.text)),
                EventKind::Prompt | EventKind::ToolOutput | EventKind::ToolEnd | EventKind::Log => {}
            }
            let last_line = self.line.trim_end().rfind('\n').map_or(0, |at| at + 1);
            self.line
                .drain(..last_line.max(self.line.ceil_char_boundary(self.line.len().saturating_sub(LABEL_BYTES / 3))));
        }
        self.spinner.set_message(text::label(&self.line));
        Ok(())
    }

    /// Leaves the terminal to a question.
    pub fn pause(&self) {
        self.spinner.disable_steady_tick();
        self.spinner.finish_and_clear();
    }

    pub fn resume(&self) {
        let elapsed = self.spinner.elapsed();
        self.spinner.reset();
        self.spinner.set_elapsed(elapsed);
        self.spinner.enable_steady_tick(TICK);
    }

    pub fn say(&self, line: &str) {
        self.spinner.suspend(|| super::output::note(line));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}
