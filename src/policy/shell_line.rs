//! Splits a line for a shell into its simple commands, also those in substitutions.

use std::mem::take;

pub fn simple_commands(line: &str) -> Vec<String> {
    LineSplitter { rest: line, ..LineSplitter::default() }.split()
}

#[derive(Default)]
struct LineSplitter<'a> {
    rest: &'a str,
    done: Vec<String>,
    command: String,
    quote: Option<Quote>,
    /// What lies around each substitution that is open.
    outer: Vec<OuterCommand>,
    /// Their texts start on the next line.
    documents: Vec<HereDocument>,
}

#[derive(Clone, Copy, PartialEq)]
enum Quote {
    Single,
    /// `$'…'`, in which a backslash escapes.
    Escaping,
    Double,
    /// The text of a here-document that is expanded. No letter ends it.
    Document,
}

struct OuterCommand {
    command: String,
    quote: Option<Quote>,
    /// The letter that ends the substitution.
    end: char,
}

struct HereDocument {
    last_line: String,
    is_expanded: bool,
}

impl LineSplitter<'_> {
    fn split(mut self) -> Vec<String> {
        while let Some(letter) = self.next_letter() {
            self.read(letter);
        }
        self.done.extend(self.outer.into_iter().map(|outer| outer.command));
        self.done.extend((self.quote != Some(Quote::Document)).then_some(self.command));
        self.done
    }

    fn next_letter(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn read(&mut self, letter: char) {
        let starts_word = self.command.chars().last().is_none_or(char::is_whitespace);
        let is_redirection = self.command.ends_with(['>', '<']) || self.rest.starts_with('>');
        match (self.quote, letter) {
            (Some(Quote::Single | Quote::Escaping), '\'') | (Some(Quote::Double), '"') => self.set_quote(None, letter),
            (Some(Quote::Single), _) => self.command.push(letter),
            (None | Some(Quote::Double), '\\') if self.rest.starts_with('\n') => self.rest = &self.rest[1..],
            (_, '\\') => {
                let escaped = self.next_letter();
                self.command.extend([letter].into_iter().chain(escaped));
            }
            (Some(Quote::Escaping), _) => self.command.push(letter),
            (None, _) if self.outer.last().is_some_and(|outer| outer.end == letter) => self.close_substitution(),
            (_, '`') => self.open_substitution('`'),
            (_, '(') if self.quote.is_none() || self.command.ends_with('$') => self.open_substitution(')'),
            (Some(_), _) => self.command.push(letter),
            (None, '\'') if self.command.ends_with('$') => self.set_quote(Some(Quote::Escaping), letter),
            (None, '\'') => self.set_quote(Some(Quote::Single), letter),
            (None, '"') => self.set_quote(Some(Quote::Double), letter),
            (None, '#') if starts_word => self.rest = self.rest.trim_start_matches(|letter| letter != '\n'),
            (None, '<' | '>') => self.read_redirection(letter),
            (None, '&') if is_redirection => self.command.push(letter),
            (None, ';' | '&' | '|' | ')') => self.done.push(take(&mut self.command)),
            (None, '\n') => {
                self.done.push(take(&mut self.command));
                take(&mut self.documents).iter().for_each(|document| self.pass_over(document));
            }
            (None, _) => self.command.push(letter),
        }
    }

    fn set_quote(&mut self, quote: Option<Quote>, letter: char) {
        self.quote = quote;
        self.command.push(letter);
    }

    fn open_substitution(&mut self, end: char) {
        self.outer.push(OuterCommand { command: take(&mut self.command), quote: self.quote.take(), end });
    }

    fn close_substitution(&mut self) {
        let Some(OuterCommand { command, quote, .. }) = self.outer.pop() else { return };
        self.done.push(std::mem::replace(&mut self.command, command));
        self.quote = quote;
    }

    fn read_redirection(&mut self, letter: char) {
        if letter == '<'
            && !self.command.ends_with('<')
            && let Some(after) = self.rest.strip_prefix('<').filter(|after| !after.starts_with('<'))
        {
            let after = after.trim_start_matches(['-', ' ']);
            let word = after.split(|letter: char| letter.is_whitespace() || ";&|()<>".contains(letter)).next();
            let word = word.unwrap_or_default();
            let last_line = word.replace(['\'', '"', '\\'], "");
            self.documents.push(HereDocument { is_expanded: last_line == word, last_line });
        }
        // A redirection ends the word before it.
        if !self.command.ends_with(['<', '>']) {
            self.command.push(' ');
        }
        self.command.push(letter);
    }

    /// Without its last line it is none, as after the `<<` of arithmetic.
    fn pass_over(&mut self, document: &HereDocument) {
        let mut length = 0;
        for line in self.rest.split_inclusive('\n') {
            if line.trim() == document.last_line {
                if document.is_expanded {
                    let text =
                        LineSplitter { rest: &self.rest[..length], quote: Some(Quote::Document), ..Self::default() };
                    self.done.extend(text.split());
                }
                self.rest = &self.rest[length + line.len()..];
                return;
            }
            length += line.len();
        }
    }
}
