//! Shows on stderr what agents are doing, when that is a terminal.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::screen::{DIM, NOTABLE, PLAIN, Screen, inert};
use crate::router::Router;
use crate::task::limits::{LABEL_BYTES, PAGE_BYTES};
use crate::task::{Event, EventKind, Result, Task, text};

const TICK: Duration = Duration::from_millis(100);

pub struct Live {
    /// Hidden unless stderr is a terminal.
    area: MultiProgress,
    is_shown: bool,
    /// One for each task that has not ended.
    lines: Vec<LiveLine>,
    cursor: i64,
}

struct LiveLine {
    task_id: String,
    spinner: ProgressBar,
    /// The end of what the agent is writing or thinking.
    words: String,
}

impl Live {
    pub fn new() -> Self {
        let area = MultiProgress::new();
        Self { is_shown: !area.is_hidden(), area, lines: Vec::new(), cursor: 0 }
    }

    pub fn is_shown(&self) -> bool {
        self.is_shown
    }

    pub fn update(&mut self, router: &Router, tasks: &[Task]) -> Result<()> {
        if !self.is_shown {
            return Ok(());
        }
        tasks.iter().for_each(|task| self.keep_line_of(task));
        let screen = Screen::stderr();
        for event in router.records().events(tasks, self.cursor, 64 * PAGE_BYTES)? {
            self.cursor = event.cursor;
            if let Some(step) = step(&event, screen) {
                let task = tasks.iter().find(|task| task.id == event.task_id).filter(|_| tasks.len() > 1);
                let name = task.map(|task| screen.paint(&DIM, name_of(task)) + " ").unwrap_or_default();
                self.say(&format!("  {name}{step}"));
            }
            if let Some(line) = self.lines.iter_mut().find(|line| line.task_id == event.task_id) {
                line.take(&event);
            }
        }
        self.lines.iter().for_each(|line| line.spinner.set_message(inert(&text::label(&line.words))));
        Ok(())
    }

    fn keep_line_of(&mut self, task: &Task) {
        match self.lines.iter().position(|line| line.task_id == task.id) {
            Some(at) if task.state.is_final() => self.lines.remove(at).spinner.finish_and_clear(),
            // A route may have moved on to another provider.
            Some(at) => self.lines[at].spinner.set_prefix(name_of(task)),
            None if task.state.is_final() => {}
            None => {
                let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed:.dim} {wide_msg:.dim}")
                    .expect("the template is fixed");
                let spinner = ProgressBar::new_spinner().with_style(style).with_prefix(name_of(task));
                let elapsed = Duration::from_millis(task.duration_ms().unwrap_or(0));
                let spinner = self.area.add(spinner.with_elapsed(elapsed));
                spinner.enable_steady_tick(TICK);
                self.lines.push(LiveLine { task_id: task.id.clone(), spinner, words: String::new() });
            }
        }
    }

    /// Leaves the terminal to a question.
    pub fn pause(&self) {
        self.lines.iter().for_each(|line| line.spinner.disable_steady_tick());
        let _ = self.area.clear();
    }

    pub fn resume(&self) {
        self.lines.iter().for_each(|line| line.spinner.enable_steady_tick(TICK));
    }

    /// Has `print` write above the live lines.
    pub fn above<T>(&self, print: impl FnOnce() -> T) -> T {
        self.area.suspend(print)
    }

    pub fn say(&self, line: &str) {
        self.above(|| super::output::note(line));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.lines.iter().for_each(|line| line.spinner.finish_and_clear());
        let _ = self.area.clear();
        self.area.set_draw_target(ProgressDrawTarget::hidden());
    }
}

impl LiveLine {
    fn take(&mut self, event: &Event) {
        match event.kind {
            EventKind::Text | EventKind::Reasoning => self.words += &event.text,
            EventKind::State => self.words = format!("{}\n", event.text),
            // What the agent says next is a new sentence.
            EventKind::Tool => self.words.push('\n'),
            _ => {}
        }
        let last_line = self.words.trim_end().rfind('\n').map_or(0, |at| at + 1);
        let tail = self.words.ceil_char_boundary(self.words.len().saturating_sub(LABEL_BYTES / 3));
        self.words.drain(..last_line.max(tail));
    }
}

fn name_of(task: &Task) -> String {
    format!("{} {}", task.provider, task.id)
}

/// The line that an event leaves on the screen, if it leaves one.
fn step(event: &Event, screen: Screen) -> Option<String> {
    let (style, sign) = match event.kind {
        EventKind::Tool => (PLAIN, "→"),
        EventKind::Denied => (NOTABLE, "✗ denied:"),
        EventKind::Sent => (PLAIN, "←"),
        EventKind::Notice | EventKind::Retry => (NOTABLE, "!"),
        _ => return None,
    };
    Some(screen.paint(&style, format_args!("{sign} {}", event.text)))
}
