//! A Markdown file that may begin with YAML between two `---` lines.

use serde::de::DeserializeOwned;

/// The front matter as `T`, and the text below it. A file without front matter gives `T` no fields.
/// An error names the line of the file.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<(T, &str), String> {
    let (yaml, body) = split(text);
    let fields = yaml_serde::from_str(yaml).or_else(|cause| yaml_serde::from_str(&quote_prose(yaml)).or(Err(cause)));
    Ok((fields.map_err(|cause| super::text::explain_syntax(&cause.to_string(), text))?, body))
}

/// The front matter with its opening line, which keeps YAML's line numbers those of the file, and the body.
pub fn split(text: &str) -> (&str, &str) {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let is_rule = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| is_rule(line)) else { return ("", text) };
    let mut end = opening.len();
    for line in lines {
        if is_rule(line) {
            return (&text[..end], &text[end + line.len()..]);
        }
        end += line.len();
    }
    ("", text)
}

/// Agents accept `description: Use when: asked` and `paths: **/*.rs`, so people's files have them. YAML does not.
fn quote_prose(yaml: &str) -> String {
    let quote = |line: &str| {
        let (key, value) = line.split_once(": ").filter(|_| line.starts_with(char::is_alphabetic))?;
        let value = value.trim();
        let is_prose = !value.starts_with(['"', '\'', '[', '{']) && value.contains(": ");
        let has_tag = value.starts_with('[') && value.contains("] ") && !value.ends_with(']');
        (is_prose || has_tag || value.starts_with(['*', '@', '`']))
            .then(|| format!("{key}: {}", serde_json::Value::from(value)))
    };
    yaml.lines().map(|line| quote(line).unwrap_or_else(|| line.into()) + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    struct Named {
        name: Option<String>,
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        for (text, name, body) in [
            ("---\nname: a\nother: 1\n---\nText\n---\n", Some("a"), "Text\n---\n"),
            ("\u{feff}--- \r\nname: a\r\n---\r\nText", Some("a"), "Text"),
            ("---\nname: Use when: \"asked\"\n---", Some("Use when: \"asked\""), ""),
            ("---\nname: **/*.rs\n---\n", Some("**/*.rs"), ""),
            ("---\nname: [New] reviews\n---\n", Some("[New] reviews"), ""),
            ("---\n---\nText", None, "Text"),
            ("---\nNever closed", None, "---\nNever closed"),
            ("Text", None, "Text"),
            ("", None, ""),
        ] {
            let (fields, rest) = parse::<Named>(text).unwrap();
            assert_eq!((fields.name.as_deref(), rest), (name, body), "{text:?}");
        }
    }

    #[test]
    fn an_error_names_the_files_line() {
        let complaint = parse::<Named>("---\nother: 1\nname: [a]\n---\n").unwrap_err();
        assert!(complaint.contains("line 3"), "{complaint}");
    }
}
