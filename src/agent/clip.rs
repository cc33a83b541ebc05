//! Makes a line of JSON cheap to parse. A parser holds several copies of what it reads, and errand
//! keeps no more than 8 MiB of any text, so longer strings are cut before it sees them.

use crate::task::limits::ANSWER_BYTES;

/// The margin lets the supervisor see that an answer was over its limit.
const TEXT_BYTES: usize = ANSWER_BYTES + 64 * 1024;
/// Keys, ids and other short strings stay whole even when the budget is spent.
const SHORT_BYTES: usize = 1024;
/// Each parsed value costs about a hundred bytes.
const MOST_VALUES: usize = 100_000;

/// Returns false for a line with too many values to parse within bounds.
pub fn to_fit(line: &mut Vec<u8>) -> bool {
    clip(line, TEXT_BYTES, SHORT_BYTES)
}

/// Like [`to_fit`], but it only mends strings, and cuts none.
pub fn mend(line: &mut Vec<u8>) -> bool {
    clip(line, usize::MAX, usize::MAX)
}

/// Clips the start of a line, so that what arrives later continues it as if it were whole.
pub fn unfinished(line: &mut Vec<u8>) {
    clip_start(line, TEXT_BYTES, SHORT_BYTES);
}

pub fn clip_start(line: &mut Vec<u8>, budget: usize, short: usize) {
    // An escaped surrogate pair is the longest thing that must not be split.
    let is_safe = |end: &usize| line[*end] & 0xC0 != 0x80 && !line[end.saturating_sub(11)..*end].contains(&b'\\');
    let Some(end) = (0..line.len()).rev().take(SHORT_BYTES).find(is_safe) else { return };
    let rest = line.split_off(end);
    clip(line, budget, short);
    line.extend(rest);
}

pub fn clip(line: &mut Vec<u8>, mut budget: usize, short: usize) -> bool {
    let mut read = 0;
    let mut written = 0;
    let mut values = 0;
    while let Some(quote) = memchr::memchr(b'"', &line[read..]) {
        let start = read + quote + 1;
        values += count_values(&line[read..start]);
        let (kept_end, end, length) = scan_string(line, start, budget.max(short));
        budget = budget.saturating_sub(length);
        // The closing quote is missing if the line was cut off; the parser then refuses it.
        for range in [read..kept_end, end..line.len().min(end + 1)] {
            read = range.end;
            if written != range.start {
                line.copy_within(range.clone(), written);
            }
            written += range.len();
        }
    }
    values += count_values(&line[read..]);
    if written != read {
        line.drain(written..read);
        line.shrink_to_fit();
    }
    values <= MOST_VALUES
}

fn count_values(structure: &[u8]) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', structure).count()
}

/// Where to cut the string that starts at `start`, where it ends, and about how long the kept text is.
/// Also mends half a surrogate pair, which JavaScript writes when it cuts a text and serde refuses.
fn scan_string(line: &mut [u8], start: usize, most: usize) -> (usize, usize, usize) {
    let mut at = start;
    let mut length = 0;
    let mut cut = None;
    loop {
        let plain = memchr::memchr2(b'"', b'\\', &line[at..]).unwrap_or(line.len() - at);
        if cut.is_none() && length + plain >= most {
            let earliest = at + most.saturating_sub(length);
            cut = (earliest..=at + plain).find(|&next| line.get(next).is_none_or(|byte| byte & 0xC0 != 0x80));
        }
        at += plain;
        length += plain;
        if line.get(at) != Some(&b'\\') {
            return (cut.unwrap_or(at), at, length.min(most));
        }
        let (written, decoded) = match (code_unit(line, at), code_unit(line, at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, 4),
            (Some(0xD800..0xE000), _) => {
                line[at + 2..at + 6].copy_from_slice(b"FFFD");
                (6, 3)
            }
            (Some(unit), _) => (6, char::from_u32(unit.into()).map_or(3, char::len_utf8)),
            (None, _) => (2, 1),
        };
        at = line.len().min(at + written);
        length += decoded;
    }
}

fn code_unit(line: &[u8], at: usize) -> Option<u16> {
    let digits = line.get(at..at + 6)?.strip_prefix(b"\\u")?;
    u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn half_a_surrogate_pair_becomes_a_replacement_character() {
        let mut line = br#"["\ud83d", "\ud83d\ude00\ude00"]"#.to_vec();
        assert!(to_fit(&mut line));
        assert_eq!(serde_json::from_slice::<Vec<String>>(&line).unwrap(), ["\u{FFFD}", "😀\u{FFFD}"]);
    }

    #[test]
    fn a_line_of_countless_values_is_refused() {
        assert!(!to_fit(&mut format!("{{\"a\":[{}0]}}", "0,".repeat(MOST_VALUES)).into_bytes()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn clipping_keeps_valid_json_and_the_start_of_each_string(
            texts in prop::collection::vec("[a\"\\\\\n\u{1}é😀,]{0,30}", 0..6),
            budget in 0..80_usize,
        ) {
            let mut line = serde_json::to_vec(&texts)?;
            prop_assert!(clip(&mut line, budget, 4));
            let clipped: Vec<String> = serde_json::from_slice(&line)?;
            prop_assert_eq!(clipped.len(), texts.len());
            prop_assert!(texts.iter().zip(&clipped).all(|(text, kept)| text.starts_with(kept) && kept.len() >= text.len().min(4)));
            prop_assert!(clipped.concat().len() <= budget + 8 * texts.len());
            prop_assert!(texts.concat().len() > budget || clipped == texts);
        }

        #[test]
        fn clipping_on_the_way_changes_nothing(
            texts in prop::collection::vec("(aaaaaaaaaaaa|\"|\n|é|😀){0,12}", 0..4),
            budget in 0..80_usize,
            arrived in any::<prop::sample::Index>(),
        ) {
            let mut whole = serde_json::to_vec(&texts)?;
            let (start, rest) = whole.split_at(arrived.index(whole.len()));
            let mut line = start.to_vec();
            clip_start(&mut line, budget, 4);
            line.extend(rest);
            clip(&mut line, budget, 4);
            clip(&mut whole, budget, 4);
            prop_assert_eq!(line, whole);
        }

        #[test]
        fn no_bytes_make_it_panic(mut line in prop::collection::vec(prop::sample::select(&b"\"\\ud8c0a{\xC3\xA9"[..]), 0..40)) {
            let length = line.len();
            clip(&mut line, 3, 2);
            prop_assert!(line.len() <= length);
        }
    }
}
