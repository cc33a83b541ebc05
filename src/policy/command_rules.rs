//! The commands that the user's and the repository's own settings forbid an agent.
//!
//! An agent holds its own shell tool to these, and errand holds the one that it gives in place of that. Like the
//! agents, it judges the words of a line, and not what a script goes on to run.

use serde::{Deserialize, Serialize};

use super::call_pattern::CallPattern;
use super::deny_rules::RuleEffect;
use super::shell_line::simple_commands;

/// The shell's own words, after which a command starts.
const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "!", "{", "}", "fi", "done"];
/// Programs that run the rest of their arguments.
const WRAPPERS: &[&str] = &["command", "env", "exec", "nice", "nohup", "stdbuf", "time", "timeout", "xargs"];
/// Programs that run the line after `-c`.
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh"];

/// The rules of one source. The last that matches decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRuleList(pub Vec<CommandRule>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRule {
    pub pattern: CommandPattern,
    pub effect: RuleEffect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CommandPattern {
    /// Only `*` is special. As the last word, it also stands for no word.
    Wildcard(String),
    /// A [`CallPattern`], for a call with the argument `command`.
    Call(String),
}

impl CommandPattern {
    pub fn text(&self) -> &str {
        let (Self::Wildcard(text) | Self::Call(text)) = self;
        text
    }
}

/// The pattern of a rule that forbids one of the line's commands.
pub fn forbidding<'a>(lists: &'a [CommandRuleList], line: &str) -> Option<&'a str> {
    let commands: Vec<String> = commands_in(line).iter().map(|words| words.join(" ")).collect();
    let deciding = |list: &'a CommandRuleList, command: &str| list.0.iter().rfind(|rule| rule.matches(command));
    let by_command = lists.iter().flat_map(|list| commands.iter().filter_map(|command| deciding(list, command)));
    // A regular expression may also span a pipe, or name a quote.
    let is_regex = |rule: &&CommandRule| matches!(rule.pattern, CommandPattern::Call(_));
    let by_line = lists.iter().filter_map(|list| deciding(list, line)).filter(is_regex);
    let mut rules = by_command.chain(by_line);
    rules.find(|rule| rule.effect == RuleEffect::Deny).map(|rule| rule.pattern.text())
}

impl CommandRule {
    fn matches(&self, command: &str) -> bool {
        match &self.pattern {
            CommandPattern::Wildcard(pattern) => {
                let mut forms = [pattern.as_str()].into_iter().chain(pattern.strip_suffix(" *"));
                forms.any(|form| WildMatch::new(form).matches(command))
            }
            // One that errand cannot read forbids everything, and allows nothing.
            CommandPattern::Call(pattern) => CallPattern::new(pattern)
                .map_or(self.effect == RuleEffect::Deny, |pattern| pattern.matches("command", command)),
        }
    }
}

type WildMatch = wildmatch::WildMatchPattern<'*', '\0'>;

/// The words of each reading of each command, also in the lines that this one hands to a shell.
pub fn commands_in(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut lines = vec![line.to_owned()];
    while let Some(line) = lines.pop() {
        for words in simple_commands(&line).iter().flat_map(|command| readings(command)) {
            lines.extend(line_for_shell(&words).filter(|inner| inner.len() < line.len()).cloned());
            commands.push(words);
        }
    }
    commands
}

/// The `LINE` of `bash -c LINE`.
pub fn line_for_shell(words: &[String]) -> Option<&String> {
    let program = words.first()?.rsplit('/').next()?;
    let takes_line = |flag: &str| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c');
    let pair = words.windows(2).find(|pair| takes_line(&pair[0]))?;
    SHELLS.contains(&program).then_some(&pair[1])
}

/// The command's words without its quotes and variables, and then those of what each wrapper in it runs.
fn readings(command: &str) -> Vec<Vec<String>> {
    let words = shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(String::from).collect());
    let mut rest = &words[..];
    let mut found = Vec::new();
    loop {
        let is_preamble = |word: &&String| {
            let is_wrappers = !found.is_empty() && word.starts_with(|first: char| first == '-' || first.is_numeric());
            is_wrappers || KEYWORDS.contains(&word.as_str()) || word.contains('=')
        };
        rest = &rest[rest.iter().take_while(is_preamble).count()..];
        let Some((program, arguments)) = rest.split_first() else { return found };
        found.push(rest.to_vec());
        if !WRAPPERS.contains(&program.as_str()) {
            return found;
        }
        rest = arguments;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rule with `!` allows.
    fn is_forbidden(rules: &[&str], line: &str) -> bool {
        let rule = |rule: &&str| match rule.strip_prefix('!') {
            Some(pattern) => {
                CommandRule { pattern: CommandPattern::Wildcard(pattern.into()), effect: RuleEffect::Allow }
            }
            None => CommandRule { pattern: CommandPattern::Wildcard((*rule).into()), effect: RuleEffect::Deny },
        };
        forbidding(&[CommandRuleList(rules.iter().map(rule).collect())], line).is_some()
    }

    #[test]
    fn a_rule_finds_its_command_anywhere_in_a_line() {
        for line in [
            "git push",
            "git  'push' origin",
            "cargo test && git push -f",
            "true | git push",
            "sleep 1 & git push",
            "a\ngit push",
            "(cd app; git push)",
            "echo \"pushed: $(git push)\"",
            "echo `git push`",
            "if true; then git push; fi",
            "GIT_TRACE=1 timeout -k 1 5 git push",
            "echo \"it's\"; git push",
            "# let's see\ncd src && git push",
            "cat > f <<'EOF'\nit's done\nEOF\ngit push",
            "cat <<-EOF | wc\n\tit's $(git push)\n\tEOF",
            "cat <<< text\ngit push",
            "echo $((1 << 2))\ngit push",
            "git push>log",
            "cargo test && \\\n  git push",
            "git \\\n  push",
            "env /bin/bash -e -lc 'cd app && sh -c \"git push\"'",
            "echo $'it\\'s'; git push",
        ] {
            assert!(is_forbidden(&["git push *"], line), "{line}");
        }
        for line in [
            "git pushed",
            "git log",
            "echo 'a; git push'",
            "echo \"$(date) git push\"",
            "grep git push",
            "grep -c 'git push' notes",
            "true # ; git push",
            "cat <<'EOF'\n`git push`\nEOF",
            "cat <<EOF\ngit push\nEOF",
        ] {
            assert!(!is_forbidden(&["git push *"], line), "{line}");
        }
    }

    #[test]
    fn a_list_of_exceptions_lets_its_commands_through() {
        let rules = ["*", "!git *", "!date"];
        assert!(!is_forbidden(&rules, "git commit -m \"a; b (c) at $(date)\" 2>&1 && git log"));
        assert!(!is_forbidden(&rules, "git add . && \\\n  git commit"));
        assert!(is_forbidden(&rules, "git log | less"));
    }
}
