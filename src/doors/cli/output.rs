//! Everything that the command line prints goes through here.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use comfy_table::{ContentArrangement, Table};
use serde::Serialize;

use super::screen::{BAD, BOLD, PLAIN, Screen};
use crate::task::{Error, Result};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the value under `--json`, and its text otherwise.
    pub fn report(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.json { json(value) } else { data(text()) }
    }

    pub fn refusal(self, error: &Error) {
        if self.json {
            let _ = json(&serde_json::json!({"error": error}));
        }
        note(explain(error));
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    data(serde_json::to_string(value).map_err(|cause| Error::internal("write JSON", cause))?)
}

/// One task's value as it is, and those of several as `{"tasks": […]}`.
pub fn one_or_all<T: Serialize>(values: &[T]) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Shape<'a, T> {
        One(&'a T),
        All { tasks: &'a [T] },
    }
    if let [one] = values { Shape::One(one) } else { Shape::All { tasks: values } }
}

/// Prints a line on stdout.
pub fn data(line: impl Display) -> Result<()> {
    raw(format_args!("{line}\n"))
}

pub fn raw(text: impl Display) -> Result<()> {
    offer(text).map(drop)
}

/// Prints, and says whether anyone still reads. A reader such as `head` may leave, which is no error and
/// changes no exit status.
pub fn offer(text: impl Display) -> Result<bool> {
    bytes(text.to_string().as_bytes())
}

pub fn bytes(bytes: &[u8]) -> Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).map_err(|cause| Error::internal("write to stdout", cause)),
    }
}

/// Prints a line on stderr.
pub fn note(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Prints a sentence on stderr that names what to run.
pub fn advise(sentence: &str) {
    note(Screen::stderr().advice("", sentence));
}

/// For stderr.
pub fn explain(error: &Error) -> String {
    let screen = Screen::stderr();
    let label = screen.paint(&BAD.bold(), format_args!("error[{}]", error.code));
    let message = screen.paint(&PLAIN, &error.message);
    format!("{label}: {message}\n{}", screen.advice(&screen.paint(&BOLD, "hint: "), &error.hint))
}

/// A line for each row, whose cells may be painted. Each cell is padded to its column, the last one too.
pub fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    const GAP: usize = 2;
    let widest = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    let pad = |(cell, width): (&String, &usize)| {
        console::pad_str(cell, width + GAP, console::Alignment::Left, None).into_owned()
    };
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect()).collect()
}

/// Columns without borders, wrapped to the terminal if there is one.
pub fn table<Row: IntoIterator<Item = String>>(header: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let screen = Screen::stdout();
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    if !header.is_empty() {
        table.set_header(header);
    }
    for row in rows {
        table
            .add_row(row.into_iter().map(|cell| screen.paint(&PLAIN, screen.bind_commands(&cell))).collect::<Vec<_>>());
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    screen.unbind(table.trim_fmt())
}

/// Names and values, leaving out the empty ones.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(&[], fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.to_owned(), value]))
}
