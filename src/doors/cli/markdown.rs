//! An agent's Markdown, laid out for a terminal.

use std::ops::Range;

use comfy_table::{CellAlignment, ContentArrangement, Table};
use console::Style;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::screen::{BOLD, CODE, DIM, PLAIN, Screen};

/// Quotes and lists below this depth get no further indent, which bounds the output's size.
const DEEPEST_INDENT: usize = 12;
const RULE_WIDTH: usize = 40;

/// A pipe gets the answer as it is, and so does a terminal if the answer is JSON.
pub fn answer(source: &str, screen: Screen) -> String {
    if !screen.is_terminal() || serde_json::from_str::<serde::de::IgnoredAny>(source).is_ok() {
        return screen.paint(&PLAIN, source);
    }
    indented(source, "", screen)
}

/// Each line follows the indent.
pub fn indented(source: &str, indent: &str, screen: Screen) -> String {
    let as_written = || {
        let lines: Vec<String> = source.lines().map(|line| indent.to_owned() + &screen.paint(&PLAIN, line)).collect();
        lines.join("\n")
    };
    if !screen.is_terminal() {
        return as_written();
    }
    let mut layout = MarkdownLayout::new(indent, screen);
    let extensions = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let events: Vec<_> = Parser::new_ext(source, extensions).into_offset_iter().collect();
    if would_lose_words(source, &events) {
        return as_written();
    }
    let mut text_end = 0;
    for (event, mut place) in events {
        if matches!(event, Event::Text(_)) {
            // What Markdown takes for an escape is mostly part of a pattern or a path, such as `\d\.\d`.
            place.start -= usize::from(place.start > text_end && source[..place.start].ends_with('\\'));
            text_end = place.end;
        }
        layout.take(event, &source[place]);
    }
    layout.end_paragraph();
    layout.lines.join("\n")
}

/// Markdown hides some text: a link's title, a line such as `[1]: address`, and the cells past a table's last column.
fn would_lose_words(source: &str, events: &[(Event, Range<usize>)]) -> bool {
    let mut shown_to = 0;
    for (event, place) in events {
        let end = match event {
            Event::Start(Tag::Item) => {
                place.end - source[place.clone()].trim_start().trim_start_matches(char::is_numeric).len()
            }
            Event::Start(Tag::Link { title, .. } | Tag::Image { title, .. }) if title.is_empty() => place.end,
            Event::Start(Tag::CodeBlock(_)) => place.end,
            Event::Start(_) | Event::End(_) => continue,
            _ => place.end,
        };
        if source[shown_to.min(place.start)..place.start].contains(char::is_alphanumeric) {
            return true;
        }
        shown_to = shown_to.max(end);
    }
    source[shown_to..].contains(char::is_alphanumeric)
}

struct MarkdownLayout {
    screen: Screen,
    lines: Vec<String>,
    /// A block has ended, so an empty line goes before the next.
    wants_gap: bool,
    /// Outermost first.
    margins: Vec<Margin>,
    /// For each open list, its next item's number if it counts them.
    lists: Vec<Option<u64>>,
    /// The open inline elements, outermost first.
    spans: Vec<InlineSpan>,
    /// The painted text of the open paragraph or cell.
    paragraph: String,
    /// The open block of code or HTML.
    verbatim: Option<Verbatim>,
    table: Option<OpenTable>,
}

/// What a quote or a list item puts before its lines.
struct Margin {
    /// A bullet or a number, until a line has shown it.
    marker: Option<String>,
    indent: String,
}

struct InlineSpan {
    style: Style,
    /// What follows its text.
    closing: String,
}

#[derive(Default)]
struct Verbatim {
    /// `None` for HTML, and for code that is only indented.
    language: Option<String>,
    text: String,
}

struct OpenTable {
    alignments: Vec<Alignment>,
    rows: Vec<Vec<String>>,
}

impl MarkdownLayout {
    fn new(indent: &str, screen: Screen) -> Self {
        Self {
            screen,
            lines: Vec::new(),
            wants_gap: false,
            margins: vec![Margin { marker: None, indent: indent.into() }],
            lists: Vec::new(),
            spans: Vec::new(),
            paragraph: String::new(),
            verbatim: None,
            table: None,
        }
    }

    fn take(&mut self, event: Event, source: &str) {
        match event {
            Event::Start(tag) => self.open(tag, source),
            Event::End(tag) => self.close(tag),
            Event::Text(_) if self.verbatim.is_none() => self.write(source),
            // What parses as HTML is mostly a type, such as `Vec<String>`.
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::Code(code) => {
                self.open_span(self.style().cyan(), "`");
                self.write(&code);
                self.close_span();
            }
            // Agents break a line where they mean to.
            Event::SoftBreak | Event::HardBreak => self.paragraph.push('\n'),
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.end_paragraph();
                self.add_line(&self.screen.paint(&DIM, "─".repeat(RULE_WIDTH.min(self.room()))));
                self.wants_gap = true;
            }
            _ => self.write(source),
        }
    }

    fn open(&mut self, tag: Tag, source: &str) {
        match tag {
            Tag::Strong if self.is_part_of_text(source) => self.open_literal(&source[..2]),
            Tag::Emphasis if self.is_part_of_text(source) => self.open_literal(&source[..1]),
            Tag::Strong => self.open_span(self.style().bold(), "**"),
            Tag::Emphasis => self.open_span(self.style().italic(), "*"),
            Tag::Strikethrough => self.open_span(self.style().strikethrough(), "~~"),
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. } => {
                // The address is always shown, so that no label can disguise it.
                let is_bare = matches!(link_type, LinkType::Autolink | LinkType::Email);
                let closing = if is_bare { String::new() } else { format!(" ({dest_url})") };
                self.spans.push(InlineSpan { style: self.style().blue(), closing });
            }
            Tag::TableHead | Tag::TableRow => self.table.iter_mut().for_each(|table| table.rows.push(Vec::new())),
            block => {
                // An item of a tight list has its text in no paragraph.
                self.end_paragraph();
                self.open_block(block);
            }
        }
    }

    fn open_block(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                let style = if level <= HeadingLevel::H2 { BOLD.magenta() } else { BOLD };
                self.open_span(style, "");
                if !self.shows_styles() {
                    self.write(&format!("{} ", "#".repeat(level as usize)));
                }
            }
            Tag::BlockQuote(_) => {
                self.add_gap();
                self.margins.push(Margin { marker: None, indent: self.screen.paint(&DIM, "│") + " " });
            }
            Tag::List(first_number) => self.lists.push(first_number),
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".into(),
                };
                self.margins.push(Margin { indent: " ".repeat(marker.chars().count()), marker: Some(marker) });
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) => {
                self.verbatim = Some(Verbatim { language: Some(language.into_string()), ..Verbatim::default() });
            }
            Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => self.verbatim = Some(Verbatim::default()),
            Tag::Table(alignments) => self.table = Some(OpenTable { alignments, rows: Vec::new() }),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image => {
                self.close_span();
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.paragraph);
                if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) {
                    row.push(cell);
                }
            }
            TagEnd::TableHead | TagEnd::TableRow => {}
            TagEnd::Item => {
                self.end_paragraph();
                if self.margins.last().is_some_and(|item| item.marker.is_some()) {
                    self.add_line("");
                }
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.wants_gap |= self.lists.is_empty();
            }
            block => {
                self.close_block(block);
                self.wants_gap = true;
            }
        }
    }

    fn close_block(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_) => self.close_span(),
            TagEnd::BlockQuote(_) => drop(self.margins.pop()),
            TagEnd::CodeBlock | TagEnd::HtmlBlock => self.end_verbatim(),
            TagEnd::Table => self.end_table(),
            _ => {}
        }
        self.end_paragraph();
    }

    /// A cell is wrapped by its table, which would count escapes as text.
    fn shows_styles(&self) -> bool {
        self.screen.has_colour() && self.table.is_none()
    }

    fn style(&self) -> Style {
        self.spans.last().map_or(PLAIN, |span| span.style.clone())
    }

    /// Whether the marks of this emphasis belong to a name, a product or a glob: `__init__.py`, `2*x*y`, `*.rs,*.toml`.
    fn is_part_of_text(&self, source: &str) -> bool {
        source.trim_start_matches('*').starts_with(['_', '.', '/']) || self.is_in_word()
    }

    fn is_in_word(&self) -> bool {
        self.paragraph.ends_with(|last: char| last.is_ascii_alphanumeric() || matches!(last, '/' | '.'))
            && !self.paragraph.ends_with("\x1b[0m")
    }

    /// Where no style can be shown, the mark stands in for it.
    fn open_span(&mut self, style: Style, mark: &str) {
        let mark = if self.shows_styles() || (self.table.is_some() && mark.starts_with('*')) { "" } else { mark };
        self.write(mark);
        self.spans.push(InlineSpan { style, closing: mark.into() });
    }

    /// Leaves the marks where the agent wrote them.
    fn open_literal(&mut self, mark: &str) {
        self.write(mark);
        self.spans.push(InlineSpan { style: self.style(), closing: mark.into() });
    }

    fn close_span(&mut self) {
        if let Some(span) = self.spans.pop() {
            self.write(&span.closing);
        }
    }

    /// All text passes through [`Screen::paint`] after parsing, since an entity such as `&#27;` is an escape by then.
    fn write(&mut self, text: &str) {
        let style = if self.shows_styles() { self.style() } else { PLAIN };
        match &mut self.verbatim {
            Some(verbatim) => verbatim.text += text,
            None => self.paragraph += &self.screen.paint(&style, text),
        }
    }

    fn end_paragraph(&mut self) {
        if self.table.is_some() || self.paragraph.is_empty() {
            return;
        }
        self.add_gap();
        let paragraph = std::mem::take(&mut self.paragraph);
        let lead = self.take_lead();
        self.lines.push(self.screen.wrap(&paragraph, &lead, &self.indent()));
    }

    /// Code is neither wrapped nor given a margin of its own, so that it can be copied.
    fn end_verbatim(&mut self) {
        let Some(Verbatim { language, text }) = self.verbatim.take() else { return };
        let lines: Vec<String> = match language.as_deref() {
            Some("diff" | "patch") => self.screen.diff(&text).lines().map(String::from).collect(),
            _ => text.lines().map(|line| self.screen.paint(&CODE, line)).collect(),
        };
        let fence = language.filter(|_| !self.shows_styles());
        if let Some(language) = &fence {
            self.add_line(&self.screen.paint(&PLAIN, format_args!("```{language}")));
        }
        lines.iter().for_each(|line| self.add_line(line));
        if fence.is_some() {
            self.add_line("```");
        }
    }

    fn end_table(&mut self) {
        let Some(OpenTable { alignments, rows }) = self.table.take() else { return };
        let mut table = Table::new();
        table
            .load_style(comfy_table::presets::UTF8_FULL_CONDENSED)
            .set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(self.room().try_into().unwrap_or(u16::MAX));
        let mut rows = rows.into_iter();
        table.set_header(rows.next().unwrap_or_default()).add_rows(rows);
        for (column, alignment) in table.column_iter_mut().zip(alignments) {
            column.set_cell_alignment(match alignment {
                Alignment::None | Alignment::Left => CellAlignment::Left,
                Alignment::Center => CellAlignment::Center,
                Alignment::Right => CellAlignment::Right,
            });
        }
        table.lines().for_each(|line| self.add_line(&line));
    }

    fn add_line(&mut self, line: &str) {
        self.add_gap();
        let lead = self.take_lead();
        self.lines.push(lead + line);
    }

    fn add_gap(&mut self) {
        if std::mem::take(&mut self.wants_gap) {
            self.lines.push(self.indent().trim_end().to_owned());
        }
    }

    /// The margins of the next line, with the markers that no line has shown yet.
    fn take_lead(&mut self) -> String {
        let shown = self.margins.iter_mut().take(DEEPEST_INDENT);
        shown.map(|margin| margin.marker.take().unwrap_or_else(|| margin.indent.clone())).collect()
    }

    fn indent(&self) -> String {
        self.margins.iter().take(DEEPEST_INDENT).map(|margin| margin.indent.as_str()).collect()
    }

    /// The columns that the margins leave.
    fn room(&self) -> usize {
        self.screen.width().unwrap_or(usize::MAX).saturating_sub(console::measure_text_width(&self.indent()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const COLOURED: Screen = Screen::Terminal { width: 40, has_colour: true };
    const COLOURLESS: Screen = Screen::Terminal { width: 40, has_colour: false };

    fn text_of(source: &str) -> String {
        console::strip_ansi_codes(&answer(source, COLOURED)).into_owned()
    }

    #[test]
    fn blocks_are_laid_out_within_the_width() {
        let source = "# Plan\nSee [the docs](https://example.org/a-b) and `run`.\n\n\
                      3. **First** a step that is too long for one line\n   - inner\n   - [x] done\n4. Second\n\n\
                      > quoted\n>\n> twice\n\n```sh\necho a line of code that is longer than the width\n```\n\n\
                      | Name | N |\n|---|--:|\n| **a** | 10 |\n| b | 2 |\n";
        let expected = "Plan\n\nSee the docs (https://example.org/a-b)\nand run.\n\n\
                        3. First a step that is too long for one\n   line\n   • inner\n   • [x] done\n4. Second\n\n\
                        │ quoted\n│\n│ twice\n\necho a line of code that is longer than the width\n\n\
                        ┌──────┬────┐\n│ Name ┆  N │\n╞══════╪════╡\n│ a    ┆ 10 │\n│ b    ┆  2 │\n└──────┴────┘";
        assert_eq!(text_of(source), expected);
    }

    #[test]
    fn what_only_looks_like_markup_is_kept() {
        for source in
            ["Vec<String> in __init__.py", "2*x*y", "src/*.rs and lib/*.rs", "one\ntwo", r#"{"a": "**b** \\n"}"#]
        {
            assert_eq!(text_of(source), source);
        }
    }

    #[test]
    fn patterns_and_what_markdown_would_hide_are_kept() {
        let sources = [
            r"\d+\.\d+ in C:\_a and \\host",
            "*.rs,*.toml and **/a/** and a &amp; b",
            "See below.\n\n[1]: https://example.org",
            "[a](b \"title\")",
            "| a | b |\n|---|---|\n| `x|y` | 3 |",
        ];
        for source in sources {
            assert_eq!(text_of(source), source);
        }
    }

    #[test]
    fn without_colour_the_marks_stay() {
        let source = "## Plan\n\n**Do** `this`, ~~not that~~\n\n```sh\nls\n```";
        assert_eq!(answer(source, COLOURLESS), source);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_text_becomes_an_escape(
            source in r"(&#27;|&#x9b;|&#13;|&#7;|\x1b|\[8m|[\n\r>*_`|#a ]|- |1\. |```|~~|\|-\||<b>|\[a\]\(|\)){0,40}"
        ) {
            let shown = answer(&source, COLOURLESS).replace("\r\n", "\n");
            prop_assert!(!shown.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{shown:?}");
            prop_assert!(!answer(&source, COLOURED).contains("\x1b[8m"));
        }
    }
}
