//! A transcript as plain text.

use crate::task::{Event, EventKind};

/// Joins the pieces of a stream under one heading.
#[derive(Default)]
pub struct LogPrinter {
    open_stream: Option<EventKind>,
    pub is_mid_line: bool,
}

impl LogPrinter {
    pub fn render(&mut self, event: &Event) -> String {
        let mut text = String::new();
        if self.open_stream != Some(event.kind) {
            let time = event.at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%T").to_string();
            text = format!("{}{time} {:<11} ", if self.is_mid_line { "\n" } else { "" }, event.kind);
        }
        text += &event.text;
        self.open_stream = Some(event.kind).filter(|kind| kind.is_stream());
        if self.open_stream.is_none() {
            text.push('\n');
        }
        self.is_mid_line = !text.ends_with('\n');
        text
    }
}
