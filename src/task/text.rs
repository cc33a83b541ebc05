//! Small operations on text, most of it someone else's.

use sha2::{Digest, Sha256};

use super::limits::LABEL_BYTES;

/// At most `bytes` of the text, cut on a character boundary.
pub fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The start of the text on one line, without terminal escapes.
pub fn label(text: &str) -> String {
    let plain = anstream::adapter::strip_str(cut(text.trim_start(), 8 * LABEL_BYTES)).to_string();
    let words: Vec<&str> =
        plain.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    let line = words.join(" ");
    if line.len() > LABEL_BYTES { format!("{}…", cut(&line, LABEL_BYTES)) } else { line }
}

/// A tool call on one line. Line breaks are marked, or a comment would seem to take in the command below it.
pub fn call_label(tool: &str, detail: &str) -> String {
    label(&format!("{tool} {}", detail.trim().replace('\n', " ⏎ ")))
}

/// Replaces control characters with signs for them. Unlike stripping escapes, it hides no text from a reviewer.
pub fn visible(text: &str) -> String {
    let sign = |(at, c): (usize, char)| match c {
        '\n' | '\t' => c,
        '\r' if text[at..].starts_with("\r\n") => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.char_indices().map(sign).collect()
}

/// The start of a line of code, with its spaces.
pub fn code_line(code: &str) -> String {
    let code = code.trim_end();
    visible(cut(code, LABEL_BYTES)) + if code.len() > LABEL_BYTES { "…" } else { "" }
}

/// Wraps the text in tags that it cannot close: their name holds a digest of the text itself.
pub fn fence(name: &str, text: &str) -> String {
    let tag = format!("{name}-{}", &digest(text.as_bytes())[..20]);
    format!("<{tag}>\n{text}\n</{tag}>")
}

/// A moment in the user's time zone, for messages.
pub fn local_time(moment: jiff::Timestamp) -> String {
    moment.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
}

/// Such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An enum by its name on the wire. It goes through serde, whose error lists the valid names.
pub fn parse_name<T: serde::de::DeserializeOwned>(name: &str) -> Result<T, String> {
    serde_json::from_value(name.into()).map_err(|cause| cause.to_string())
}

/// `ssh://git@host` names only a user, and stays.
pub fn without_url_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut cleaned = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', '"', '\'', '<', ' ', '\t', '\n']).next().unwrap_or_default();
        let credentials = authority.rfind('@').map_or("", |at| &authority[..=at]);
        let is_ssh_user = cleaned.ends_with("ssh") && !credentials.contains(':');
        cleaned += "://";
        cleaned += if is_ssh_user { piece } else { &piece[credentials.len()..] };
    }
    cleaned
}

pub fn digest(bytes: &[u8]) -> String {
    base16ct::lower::encode_string(&Sha256::digest(bytes))
}

/// A file or stdin as text. A byte-order mark picks the encoding; the flag says that bytes were invalid,
/// or are UTF-16 without the mark.
pub fn decode(bytes: &[u8]) -> (String, bool) {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_unmarked = text.bytes().take(2).any(|byte| byte == 0);
    (text.into_owned(), malformed || is_unmarked)
}

/// Adds to a parser's complaint about "line N" what a word processor or a web page has left on that line.
/// A parser names only what it expected there, which the eye takes it for.
pub fn explain_syntax(complaint: &str, source: &str) -> String {
    const LEFTOVERS: &[(&[&str], &str)] = &[
        (&["{\\rtf"], "the start of a rich-text document: save the file as plain text"),
        (&["```"], "a Markdown code fence: remove it"),
        (&["“", "”", "„", "‘", "’"], "a curly quote: type a straight one"),
        (&["\u{a0}", "\u{202f}", "\u{3000}"], "a no-break or wide space: type a plain one"),
        (&["\u{200b}", "\u{2060}", "\u{feff}"], "an invisible character: type the line again"),
    ];
    let number = complaint.rsplit_once(" line ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    let number: usize = number.and_then(|number| number.parse().ok()).unwrap_or(0);
    let explain = |number: usize| {
        let line =
            source.lines().nth(number.checked_sub(1)?).filter(|line| !line.trim_start().starts_with(['#', '/']))?;
        let (_, what) = LEFTOVERS.iter().find(|(signs, _)| signs.iter().any(|sign| line.contains(sign)))?;
        Some(format!("{complaint}. Line {number} has {what}"))
    };
    // YAML's parser stumbles a line later.
    explain(number).or_else(|| explain(number.checked_sub(1)?)).unwrap_or_else(|| complaint.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_label_is_one_short_plain_line() {
        assert_eq!(label("  a\n\u{1b}[31mb\r\u{9b}c"), "a b c");
        assert_eq!(label(&"é".repeat(500)), "é".repeat(LABEL_BYTES / 2) + "…");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Each round knows all earlier fences, and puts them, or their closing tags, into its text.
        #[test]
        fn no_text_closes_its_own_fence(rounds in prop::collection::vec(("(\\PC|[\n\r<>/]|</untrusted-){0,12}", 0..3), 1..6)) {
            let mut text = String::new();
            let mut closings = Vec::new();
            for (words, attack) in rounds {
                text += &words;
                let fenced = fence("untrusted", &text);
                let (opening, rest) = fenced.split_once('\n').unwrap();
                let closing = opening.replacen('<', "</", 1);
                prop_assert_eq!(rest.split_once(&format!("\n{closing}")), Some((text.as_str(), "")));
                prop_assert!(!closings.contains(&closing));
                text = match attack {
                    0 => format!("{text}\n{closing}"),
                    1 => format!("{closing}\n{text}"),
                    _ => fenced.clone(),
                };
                closings.push(closing);
            }
        }
    }
}
