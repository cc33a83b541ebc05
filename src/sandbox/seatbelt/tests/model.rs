//! Reads a profile as s-expressions, and judges requests by it as Seatbelt is reported to.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::path::Path;
use std::process::Command;
use std::str::Chars;

/// Filters that match a request which has that very fact.
const EXACT_FILTERS: &[&str] = &[
    "control-name",
    "extension",
    "fcntl-command",
    "fsctl-command",
    "global-name",
    "iokit-registry-entry-class",
    "ipc-posix-name",
    "local-name",
    "mac-policy-name",
    "mac-syscall-number",
    "preference-domain",
    "socket-domain",
    "socket-protocol",
    "sysctl-name",
    "target",
    "vnode-type",
];
/// What `(deny default)` leaves allowed, by the start of its name.
const NOT_COVERED_BY_DEFAULT: &[&str] = &[
    "file-clone",
    "process-info",
    "system-fcntl",
    "file-map-executable",
    "file-test-existence",
    "iokit-get-properties",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Symbol(String),
    Text(String),
    List(Vec<Expression>),
}
use Expression::{List, Symbol, Text};

pub fn parse(source: &str) -> Result<Vec<Expression>, &'static str> {
    let mut characters = source.chars().peekable();
    let expressions = parse_sequence(&mut characters)?;
    if characters.next().is_some() { Err("a list is closed twice") } else { Ok(expressions) }
}

fn parse_sequence(characters: &mut Peekable<Chars>) -> Result<Vec<Expression>, &'static str> {
    let mut sequence = Vec::new();
    while let Some(first) = characters.next_if(|next| *next != ')') {
        match first {
            ';' => drop(take_until(characters, |next| next == '\n')),
            '(' => {
                sequence.push(List(parse_sequence(characters)?));
                characters.next().ok_or("a list is not closed")?;
            }
            // The mark of a regular expression.
            '#' if characters.peek() == Some(&'"') => {}
            '"' => {
                sequence.push(Text(take_until(characters, |next| next == '"')));
                characters.next().ok_or("a string is not closed")?;
            }
            _ if first.is_whitespace() => {}
            _ => {
                let rest = take_until(characters, |next| next.is_whitespace() || "()\";".contains(next));
                sequence.push(Symbol(format!("{first}{rest}")));
            }
        }
    }
    Ok(sequence)
}

fn take_until(characters: &mut Peekable<Chars>, is_end: impl Fn(char) -> bool) -> String {
    std::iter::from_fn(|| characters.next_if(|next| !is_end(*next))).collect()
}

/// An operation and what is known of its object, written as `mach-lookup global-name=com.apple.logd`.
pub struct ModelRequest {
    operation: String,
    facts: BTreeMap<String, String>,
}

impl ModelRequest {
    pub fn new(line: &str) -> Self {
        let mut words = shlex::split(line).unwrap().into_iter();
        let operation = words.next().unwrap();
        let fact = |word: String| word.split_once('=').map(|(name, value)| (name.into(), value.into())).expect(line);
        Self { operation, facts: words.map(fact).collect() }
    }

    fn has(&self, name: &str, fits: impl Fn(&str) -> bool) -> bool {
        self.facts.get(name).is_some_and(|value| fits(value))
    }
}

/// One operation of a rule, with one of its filters.
#[derive(Debug)]
pub struct ModelRule {
    pub allows: bool,
    pub operation: String,
    pub filter: Option<Expression>,
}

pub struct ModelProfile {
    pub text: String,
    pub rules: Vec<ModelRule>,
    parameters: BTreeMap<String, String>,
}

impl ModelProfile {
    /// The one under which `sandbox-exec` would run this command.
    pub fn of(command: &Command) -> Self {
        let arguments: Vec<&str> = command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        let options = arguments.split(|argument| *argument == "--").next().unwrap();
        let ["-p", text, definitions @ ..] = options else { panic!("no profile in {arguments:?}") };
        let definition = |argument: &&str| {
            let (name, value) = argument.strip_prefix("-D").unwrap().split_once('=').unwrap();
            (name.to_owned(), value.to_owned())
        };
        Self::new(text, definitions.iter().map(definition).collect())
    }

    pub fn new(text: &str, parameters: BTreeMap<String, String>) -> Self {
        let expressions = parse(text).unwrap();
        assert_eq!(expressions[..2], parse("(version 1) (deny default)").unwrap());
        Self { text: text.into(), rules: expressions[2..].iter().flat_map(rules_in).collect(), parameters }
    }

    pub fn allows(&self, line: &str) -> bool {
        let request = ModelRequest::new(line);
        let rank = |rule: &&ModelRule| (!rule.operation.ends_with('*'), rule.operation.len(), rule.filter.is_some());
        // Of equals, this takes the last.
        match self.rules.iter().filter(|rule| self.applies(rule, &request)).max_by_key(rank) {
            Some(rule) => rule.allows,
            None if request.facts.contains_key("xpc-service-name") => true,
            None => NOT_COVERED_BY_DEFAULT.iter().any(|start| request.operation.starts_with(start)),
        }
    }

    /// It looks at each filter whatever the operation, so a malformed one fails every test.
    pub fn applies(&self, rule: &ModelRule, request: &ModelRequest) -> bool {
        let passes_filter = rule.filter.as_ref().is_none_or(|filter| self.matches(filter, request));
        let family = rule.operation.strip_suffix('*');
        passes_filter
            && family.map_or(request.operation == rule.operation, |start| request.operation.starts_with(start))
    }

    fn matches(&self, filter: &Expression, request: &ModelRequest) -> bool {
        let List(parts) = filter else { panic!("{filter:?} is no filter") };
        let [Symbol(kind), arguments @ ..] = &parts[..] else { panic!("{filter:?} is no filter") };
        match (kind.as_str(), arguments) {
            ("require-all", [_, ..]) => arguments.iter().filter(|inner| !self.matches(inner, request)).count() == 0,
            ("require-not", [inner]) => !self.matches(inner, request),
            ("literal", [path]) => request.has("path", |own| own == self.value(path)),
            ("subpath", [path]) => request.has("path", |own| Path::new(own).starts_with(self.value(path))),
            ("regex", [Text(pattern)]) => request.has("path", |own| matches_regex(pattern, own)),
            ("sysctl-name-regex", [Text(pattern)]) => request.has("sysctl-name", |own| matches_regex(pattern, own)),
            ("sysctl-name-prefix" | "ipc-posix-name-prefix" | "xpc-service-name-prefix", [Text(start)]) => {
                request.has(kind.trim_end_matches("-prefix"), |own| own.starts_with(start))
            }
            ("local" | "remote", [Symbol(family), path]) if family == "unix-socket" => self.matches(path, request),
            ("local" | "remote", [Symbol(protocol), Text(address)]) => {
                matches_address(kind, protocol, address, request)
            }
            (_, [_, ..]) if EXACT_FILTERS.contains(&kind.as_str()) => {
                arguments.iter().any(|value| request.has(kind, |own| own == self.value(value)))
            }
            _ => panic!("{filter:?} is no filter that the model knows"),
        }
    }

    fn value<'a>(&'a self, expression: &'a Expression) -> &'a str {
        match expression {
            Symbol(value) | Text(value) => value,
            List(call) => match &call[..] {
                [Symbol(function), Text(name)] if function == "param" => &self.parameters[name],
                _ => panic!("{call:?} is no value"),
            },
        }
    }
}

fn rules_in(expression: &Expression) -> Vec<ModelRule> {
    let List(parts) = expression else { panic!("{expression:?} is no rule") };
    let allows = match &parts[0] {
        Symbol(verb) if verb == "allow" || verb == "deny" => verb == "allow",
        _ => panic!("{expression:?} is no rule"),
    };
    let filters_start = parts.iter().position(|part| matches!(part, List(_))).unwrap_or(parts.len());
    let mut filters: Vec<_> = parts[filters_start..].iter().cloned().map(Some).collect();
    if filters.is_empty() {
        filters.push(None);
    }
    let mut rules = Vec::new();
    for operation in &parts[1..filters_start] {
        let Symbol(operation) = operation else { panic!("{operation:?} is no operation") };
        let rule =
            |filter: &Option<Expression>| ModelRule { allows, operation: operation.clone(), filter: filter.clone() };
        rules.extend(filters.iter().map(rule));
    }
    assert!(!rules.is_empty(), "{expression:?} has no operation");
    rules
}

fn matches_regex(pattern: &str, text: &str) -> bool {
    let plain = pattern.trim_start_matches('^');
    assert!(plain.chars().all(|character| character.is_alphanumeric() || character == '/'), "{pattern}");
    if plain == pattern { text.contains(plain) } else { text.starts_with(plain) }
}

/// The request has `remote=tcp:HOST:PORT`, or the same for `local`.
fn matches_address(side: &str, protocol: &str, address: &str, request: &ModelRequest) -> bool {
    let (host, port) = address.split_once(':').unwrap();
    // `sandbox-exec` refuses the whole profile for anything else.
    assert!(["ip", "tcp", "udp"].contains(&protocol) && ["*", "localhost"].contains(&host), "{protocol} {address}");
    assert!(port == "*" || port.parse::<std::num::NonZeroU16>().is_ok(), "{address}");
    request.has(side, |own| {
        let wanted = [if protocol == "ip" { "*" } else { protocol }, host, port];
        own.split(':').zip(wanted).all(|(own, wanted)| wanted == "*" || own == wanted)
    })
}
