//! The paths that the user's and the repository's own settings keep from an agent.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::call_pattern::CallPattern;
use super::command_rules::CommandRuleList;
use crate::task::{Code, Error, Result};

/// A path is forbidden if any one list forbids it, so no list can undo another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DenyRules {
    pub unreadable: Vec<RuleList>,
    pub unwritable: Vec<RuleList>,
    pub commands: Vec<CommandRuleList>,
}

/// The rules of one source. The last that matches decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleList {
    pub syntax: PatternSyntax,
    pub rules: Vec<PathRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PatternSyntax {
    /// Only `**` crosses folders, and a folder stands for all that is in it.
    Glob,
    GlobIgnoringCase,
    /// A glob in which `{a,b}` is either.
    GlobWithChoices,
    /// Only `*` and `?` are special, and they cross folders. A pattern names files.
    Wildcard,
    /// A [`CallPattern`], for a call whose `file_path` is absolute or starts at the rule's base.
    Call,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathRule {
    /// Absolute, and taken literally.
    pub base: PathBuf,
    /// From the base. Empty for the base itself.
    pub pattern: String,
    pub effect: RuleEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RuleEffect {
    Deny,
    /// An exception to the earlier rules of its list.
    Allow,
}

impl PathRule {
    /// The pattern's first names join the base, as far as they have no wildcard.
    pub fn new(base: &Path, pattern: &str, effect: RuleEffect) -> Self {
        Self::split_at(&['*', '?', '[', '\\'], base, pattern, effect)
    }

    /// Likewise, for [`PatternSyntax::GlobWithChoices`].
    pub fn with_choices(base: &Path, pattern: &str, effect: RuleEffect) -> Self {
        Self::split_at(&['*', '?', '[', '\\', '{'], base, pattern, effect)
    }

    fn split_at(wildcards: &[char], base: &Path, pattern: &str, effect: RuleEffect) -> Self {
        let mut base = base.to_owned();
        let mut names = pattern.split('/').filter(|name| !matches!(*name, "" | ".")).peekable();
        while let Some(name) = names.next_if(|name| !name.contains(wildcards)) {
            if name == ".." {
                base.pop();
            } else {
                base.push(name);
            }
        }
        Self { base, pattern: names.collect::<Vec<_>>().join("/"), effect }
    }

    /// A pattern that is not valid is taken literally.
    fn globs(&self, syntax: PatternSyntax) -> Result<Vec<Glob>, globset::Error> {
        let build = |pattern: &str| {
            let base = globset::escape(&self.base.to_string_lossy().replace('\\', r"\\"));
            let whole = format!("{}/{pattern}", base.trim_end_matches('/'));
            let mut spellings = vec![whole.trim_end_matches('/').to_owned()];
            if syntax != PatternSyntax::Wildcard && !whole.ends_with("/**") {
                spellings.push(format!("{}/**", spellings[0]));
            }
            let build_one = |spelling: &String| {
                GlobBuilder::new(spelling)
                    .literal_separator(syntax != PatternSyntax::Wildcard)
                    .case_insensitive(syntax == PatternSyntax::GlobIgnoringCase)
                    .empty_alternates(true)
                    .build()
            };
            spellings.iter().map(build_one).collect::<Result<Vec<_>, _>>()
        };
        let mut pattern = self.pattern.clone();
        if syntax == PatternSyntax::Wildcard {
            pattern = pattern.replace('\\', "/").replace('[', r"\[");
            while pattern.contains("**") {
                pattern = pattern.replace("**", "*");
            }
        }
        if syntax != PatternSyntax::GlobWithChoices {
            pattern = pattern.replace('{', r"\{").replace('}', r"\}");
        }
        build(&pattern).or_else(|_| build(&globset::escape(&self.pattern.replace('\\', r"\\"))))
    }
}

/// One absolute glob to deny.
impl From<String> for RuleList {
    fn from(glob: String) -> Self {
        Self { syntax: PatternSyntax::Glob, rules: vec![PathRule::new(Path::new("/"), &glob, RuleEffect::Deny)] }
    }
}

impl DenyRules {
    pub fn names_paths(&self) -> bool {
        !self.unreadable.is_empty() || !self.unwritable.is_empty()
    }

    pub fn compile(&self) -> Result<DenyPatterns> {
        let compile = |lists: &[RuleList]| {
            lists.iter().map(CompiledList::new).collect::<Result<_, _>>().map_err(|cause| {
                Error::new(Code::InvalidConfig, format!("the agent's deny rules cannot be applied: {cause}"))
                    .hint("Shorten them, in the agent's settings and in the repository's.")
            })
        };
        Ok(DenyPatterns { unreadable: compile(&self.unreadable)?, unwritable: compile(&self.unwritable)? })
    }
}

/// [`DenyRules`], ready to match.
pub struct DenyPatterns {
    unreadable: Vec<CompiledList>,
    unwritable: Vec<CompiledList>,
}

/// What a rule is asked about.
#[derive(Clone, Copy)]
pub enum RuledPath<'a> {
    File(&'a Path),
    /// It is forbidden only if all that it could hold is.
    Folder(&'a Path),
}

impl<'a> RuledPath<'a> {
    pub fn new(path: &'a Path, is_folder: bool) -> Self {
        if is_folder { Self::Folder(path) } else { Self::File(path) }
    }
}

impl DenyPatterns {
    pub fn has_any(&self) -> bool {
        !self.unreadable.is_empty() || !self.unwritable.is_empty()
    }

    pub fn forbids_reading(&self, path: RuledPath) -> bool {
        self.unreadable.iter().any(|list| list.forbids(path))
    }

    pub fn forbids_writing(&self, path: RuledPath) -> bool {
        self.unwritable.iter().any(|list| list.forbids(path))
    }

    /// The literal start of each rule against reading. What is forbidden whole among them needs no search.
    pub fn bases(&self) -> impl Iterator<Item = &Path> {
        self.unreadable.iter().flat_map(|list| &list.rules).map(|rule| rule.base.as_path())
    }

    /// Whether a rule spells out the way into this folder.
    pub fn starts_below(&self, folder: &Path) -> bool {
        let lists = self.unreadable.iter().chain(&self.unwritable);
        lists.flat_map(|list| &list.rules).any(|rule| rule.base.starts_with(folder))
    }

    /// For a file that may not be read: the outermost unreadable folder around it, or else itself.
    pub fn unreadable_around<'p>(&self, directory: &Path, file: &'p Path) -> Option<&'p Path> {
        if !self.forbids_reading(RuledPath::File(&directory.join(file))) {
            return None;
        }
        let folders = file.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        folders.filter(|folder| self.forbids_reading(RuledPath::Folder(&directory.join(folder)))).last().or(Some(file))
    }
}

struct CompiledList {
    matcher: RuleMatcher,
    rules: Vec<PathRule>,
}

enum RuleMatcher {
    /// `owners` has the index of each glob's rule.
    Globs { globs: GlobSet, owners: Vec<usize> },
    /// One for each rule.
    Calls(Vec<CallPattern>),
}

impl RuleMatcher {
    fn of_calls(list: &RuleList) -> Result<Self, regex::Error> {
        list.rules.iter().map(|rule| CallPattern::new(&rule.pattern)).collect::<Result<_, _>>().map(Self::Calls)
    }

    fn of_globs(list: &RuleList) -> Result<Self, globset::Error> {
        let mut globs = GlobSetBuilder::new();
        let mut owners = Vec::new();
        for (index, rule) in list.rules.iter().enumerate() {
            for glob in rule.globs(list.syntax)? {
                globs.add(glob);
                owners.push(index);
            }
        }
        Ok(Self::Globs { globs: globs.build()?, owners })
    }
}

impl CompiledList {
    fn new(list: &RuleList) -> Result<Self, String> {
        let matcher = match list.syntax {
            PatternSyntax::Call => RuleMatcher::of_calls(list).map_err(|cause| cause.to_string())?,
            _ => RuleMatcher::of_globs(list).map_err(|cause| cause.kind().to_string())?,
        };
        Ok(Self { matcher, rules: list.rules.clone() })
    }

    /// The index of the last rule that matches.
    fn last_match(&self, path: RuledPath) -> Option<usize> {
        match &self.matcher {
            RuleMatcher::Globs { globs, owners } => {
                let matched = match path {
                    RuledPath::File(file) => globs.matches(file),
                    // With the slash, it matches the globs that take whatever follows.
                    RuledPath::Folder(folder) => globs.matches(folder.join("")),
                };
                matched.into_iter().map(|glob| owners[glob]).max()
            }
            RuleMatcher::Calls(patterns) => {
                patterns.iter().zip(&self.rules).rposition(|(pattern, rule)| names_path(pattern, &rule.base, path))
            }
        }
    }

    fn forbids(&self, path: RuledPath) -> bool {
        let Some(last) = self.last_match(path) else { return false };
        let may_allow_inside = |rule: &PathRule| {
            let RuledPath::Folder(folder) = path else { return false };
            rule.effect == RuleEffect::Allow && (rule.base.starts_with(folder) || folder.starts_with(&rule.base))
        };
        self.rules[last].effect == RuleEffect::Deny && !self.rules[last..].iter().any(may_allow_inside)
    }
}

/// Whether the pattern matches a call that names the path in full, or from the base.
fn names_path(pattern: &CallPattern, base: &Path, path: RuledPath) -> bool {
    let (RuledPath::File(whole) | RuledPath::Folder(whole)) = path;
    let mut spellings = [whole].into_iter().chain(whole.strip_prefix(base).ok());
    spellings.any(|spelling| match path {
        RuledPath::File(_) => pattern.matches("file_path", &spelling.to_string_lossy()),
        RuledPath::Folder(_) => pattern.matches_all_from("file_path", &spelling.join("").to_string_lossy()),
    })
}

#[cfg(test)]
mod tests {
    use super::PatternSyntax::{Call, Glob, GlobIgnoringCase, GlobWithChoices, Wildcard};
    use super::*;

    /// A rule with `!` allows, and a path with a slash at its end is a folder.
    fn forbids(syntax: PatternSyntax, lists: &[&[&str]], path: &str) -> bool {
        let base = Path::new("/my [own] {project}");
        let new = |pattern: &str, effect| match syntax {
            Call => PathRule { base: base.into(), pattern: pattern.into(), effect },
            GlobWithChoices => PathRule::with_choices(base, pattern, effect),
            _ => PathRule::new(base, pattern, effect),
        };
        let rule = |rule: &&str| match rule.strip_prefix('!') {
            Some(pattern) => new(pattern, RuleEffect::Allow),
            None => new(rule, RuleEffect::Deny),
        };
        let unreadable = lists.iter().map(|list| RuleList { syntax, rules: list.iter().map(rule).collect() }).collect();
        let patterns = DenyRules { unreadable, ..DenyRules::default() }.compile().unwrap();
        patterns.forbids_reading(RuledPath::new(&base.join(path), path.ends_with('/')))
    }

    #[test]
    fn each_syntax_has_its_own_meaning() {
        let cases = [
            (Glob, "keys", "keys/a/b", true),
            (Glob, "keys", "keys/", true),
            (Glob, "keys", "KEYS", false),
            (GlobIgnoringCase, "keys", "KEYS", true),
            (Glob, "*.key", "a/b.key", false),
            (Glob, "**/*.key", "a/b.key", true),
            (Glob, "**/*.key", "a/", false),
            (Glob, "*{a,b}", "a", false),
            (Glob, "*{a,b}", "{a,b}", true),
            (Glob, "a[", "a[", true),
            (GlobWithChoices, "{a,b}/c{,.d}", "b/c", true),
            (GlobWithChoices, "{a,b}/c", "d/c", false),
            (Call, r#""file_path":".*\.env""#, "a/b.env", true),
            (Call, r#""file_path":".*\.env""#, "b.env/", false),
            (Call, r#"\x00"file_path":"keys/"#, "keys/", true),
            (Call, r#"\x00"file_path":"keys/"#, "a/keys/b", false),
            (Call, r"(?i)PROJECT\}/grün", "grün", true),
            (Wildcard, "*.env", "a/b.env", true),
            (Wildcard, "*.env", ".env/", false),
            (Wildcard, "*keys/*", "a/keys/", true),
            (Wildcard, "app/[id]/*", "app/[id]/page", true),
        ];
        for (syntax, rule, path, expected) in cases {
            assert_eq!(forbids(syntax, &[&[rule]], path), expected, "{syntax:?} {rule} {path}");
        }
    }

    #[test]
    fn an_exception_counts_only_for_the_earlier_rules_of_its_list() {
        assert!(!forbids(Glob, &[&["keys", "!keys/a"]], "keys/a"));
        assert!(!forbids(Glob, &[&["keys", "!keys/a"]], "keys/"));
        assert!(forbids(Glob, &[&["keys", "!keys/a"]], "keys/b/"));
        assert!(forbids(Glob, &[&["!keys/a", "keys"]], "keys/a"));
        assert!(forbids(Glob, &[&["keys"], &["keys", "!keys/a"]], "keys/a"));
    }

    #[test]
    fn many_stars_take_no_time() {
        assert!(!forbids(Glob, &[&[&format!("{}b", "*a".repeat(40))]], &format!("{}/c", "a".repeat(200))));
    }
}
