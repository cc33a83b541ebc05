//! What differs on a terminal: colour, width, and text that must not act on it. On a pipe nothing here changes a byte.

use std::fmt::Display;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use anstream::{AutoStream, ColorChoice};
use console::Style;

use crate::parents::recognition::is_in_agents_shell;
use crate::task::{CheckState, State, text};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const CODE: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
pub const NOTABLE: Style = Style::new().yellow();

/// For a terminal that does not say.
const USUAL_WIDTH: usize = 80;
/// Longer lines of prose are hard to read.
const WIDEST_PROSE: usize = 110;
const NARROWEST_PROSE: usize = 20;
const BOUND_SPACE: &str = "\u{a0}";

/// Where stdout or stderr leads.
#[derive(Clone, Copy)]
pub enum Screen {
    /// A pipe, a file, or the terminal of an agent's shell, which a model reads.
    Plain,
    Terminal {
        width: usize,
        has_colour: bool,
    },
}

impl Screen {
    pub fn stdout() -> Self {
        Self::of(&std::io::stdout())
    }

    pub fn stderr() -> Self {
        Self::of(&std::io::stderr())
    }

    fn of(stream: &(impl anstream::stream::RawStream + AsFd)) -> Self {
        if !stream.as_fd().is_terminal() || is_in_agents_shell() {
            return Self::Plain;
        }
        let columns = rustix::termios::tcgetwinsize(stream).map_or(0, |size| usize::from(size.ws_col));
        Self::Terminal {
            width: if columns == 0 { USUAL_WIDTH } else { columns },
            has_colour: AutoStream::choice(stream) != ColorChoice::Never,
        }
    }

    pub fn width(self) -> Option<usize> {
        match self {
            Self::Plain => None,
            Self::Terminal { width, .. } => Some(width),
        }
    }

    pub fn is_terminal(self) -> bool {
        self.width().is_some()
    }

    pub fn has_colour(self) -> bool {
        matches!(self, Self::Terminal { has_colour: true, .. })
    }

    /// The text in this style. Whoever wrote it, the style's are the only escapes that reach a terminal.
    pub fn paint(self, style: &Style, text: impl Display) -> String {
        let text = text.to_string();
        match self {
            Self::Plain => text,
            Self::Terminal { .. } if text.is_empty() => text,
            Self::Terminal { has_colour, .. } => style.apply_to(inert(&text)).force_styling(has_colour).to_string(),
        }
    }

    /// Sentences after a painted label, with what they have in backquotes set off. Only the first line is wrapped,
    /// since a further one may be a setting to paste.
    pub fn advice(self, label: &str, sentences: &str) -> String {
        let paint = |line: &str| {
            let pieces = line.split('`').zip([PLAIN, CODE].into_iter().cycle());
            pieces.map(|(piece, style)| self.paint(&style, piece)).collect::<Vec<_>>().join("`")
        };
        let mut lines: Vec<String> = self.bind_commands(sentences).split('\n').map(paint).collect();
        lines[0] = self.wrap(&lines[0], label, &" ".repeat(console::measure_text_width(label)));
        self.unbind(lines.join("\n"))
    }

    /// Keeps what is in backquotes from being wrapped, so that it can be copied. [`Self::unbind`] must follow.
    pub fn bind_commands(self, text: &str) -> String {
        let space = if self.is_terminal() { BOUND_SPACE } else { " " };
        let pieces = text.split('`').zip([" ", space].into_iter().cycle());
        pieces.map(|(piece, space)| piece.replace(' ', space)).collect::<Vec<_>>().join("`")
    }

    pub fn unbind(self, wrapped: String) -> String {
        if self.is_terminal() { wrapped.replace(BOUND_SPACE, " ") } else { wrapped }
    }

    pub fn state(self, state: State, check: Option<CheckState>) -> String {
        let style = match state {
            State::Succeeded if check.is_none_or(|check| check == CheckState::Passed) => GOOD,
            State::Succeeded | State::Failed | State::TimedOut | State::Orphaned => BAD,
            State::Waiting => NOTABLE.bold(),
            State::Running => CODE,
            State::Queued | State::Cancelling | State::Cancelled => DIM,
        };
        self.paint(&style, state.in_words(check))
    }

    /// Painted text in lines that fit. The first follows `lead`, and the others `indent`. No word is split, so a path
    /// or an address can be copied.
    pub fn wrap(self, painted: &str, lead: &str, indent: &str) -> String {
        let Some(width) = self.width().filter(|_| !painted.is_empty()) else { return format!("{lead}{painted}") };
        let width = width.min(WIDEST_PROSE).max(console::measure_text_width(indent) + NARROWEST_PROSE);
        let options = textwrap::Options::new(width).break_words(false).initial_indent(lead).subsequent_indent(indent);
        textwrap::fill(painted, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
    }

    /// A unified diff.
    pub fn diff(self, diff: &str) -> String {
        let mut is_in_header = false;
        let paint = |whole_line: &str| {
            let line = whole_line.strip_suffix("\r\n").or(whole_line.strip_suffix('\n')).unwrap_or(whole_line);
            is_in_header = line.starts_with("diff ") || (is_in_header && !line.starts_with("@@"));
            let style = match line.chars().next() {
                _ if is_in_header => BOLD,
                Some('+') => GOOD,
                Some('-') => BAD,
                Some('@') => CODE,
                _ => PLAIN,
            };
            self.paint(&style, line) + &whole_line[line.len()..]
        };
        diff.split_inclusive('\n').map(paint).collect()
    }
}

/// Shows control characters by signs, and by their numbers those that would reorder a line.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text::visible(text).chars() {
        match character {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown += &format!("<U+{:X}>", u32::from(character)),
            _ => shown.push(character),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n--- old\n+new\u{1b}[8m\u{202e}\r\n same";

    #[test]
    fn a_diff_is_coloured_by_each_lines_place_and_holds_no_other_escape() {
        let shown = Screen::Terminal { width: 80, has_colour: true }.diff(DIFF).replace('\u{1b}', "^");
        assert_eq!(
            shown,
            "^[1mdiff --git a/a b/a^[0m\n^[1m--- a/a^[0m\n^[1m+++ b/a^[0m\n^[36m@@ -1 +1 @@^[0m\n\
             ^[31m--- old^[0m\n^[32m+new␛[8m<U+202E>^[0m\r\n same"
        );
        assert_eq!(Screen::Plain.diff(DIFF), DIFF);
    }
}
