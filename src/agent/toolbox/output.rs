//! The start and the end of a command's output, in bounded memory.

use crate::task::limits::COMMAND_OUTPUT_BYTES;
use crate::task::text;

const HALF: usize = COMMAND_OUTPUT_BYTES / 2;

#[derive(Default)]
pub struct OutputEnds {
    start: String,
    end: String,
    left_out: usize,
}

impl OutputEnds {
    pub fn push(&mut self, mut more: &str) {
        if self.end.is_empty() {
            let fitting = text::cut(more, HALF - self.start.len());
            self.start += fitting;
            more = &more[fitting.len()..];
        }
        self.end += more;
        let excess = self.end.ceil_char_boundary(self.end.len().saturating_sub(HALF));
        self.end.drain(..excess);
        self.left_out += excess;
    }

    pub fn with_last_line(&self, line: &str) -> String {
        let mut whole = self.start.clone();
        if self.left_out > 0 {
            whole += &format!("\n[{} bytes left out]\n", self.left_out);
        }
        whole += &self.end;
        if !whole.is_empty() && !whole.ends_with('\n') {
            whole.push('\n');
        }
        whole + line
    }
}
