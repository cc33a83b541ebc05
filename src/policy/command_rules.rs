//! The commands that the user's and the repository's own settings forbid an agent.
//!
//! An agent holds its own shell tool to these, and errand holds the one that it gives in place of that. Like the
//! agents, it judges the words of a line, and not what a script goes on to run.

use serde::{Deserialize, Serialize};

use super::deny_rules::RuleEffect;
use super::shell_line::simple_commands;

/// The shell's own words, after which a command starts.
const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "!", "{", "}", "fi", "done"];
/// Programs that run the rest of their arguments.
const WRAPPERS: &[&str] = &["command", "env", "exec", "nice", "nohup", "stdbuf", "time", "timeout", "xargs"];

/// The rules of one source. The last that matches decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRuleList(pub Vec<CommandRule>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRule {
    /// Only `*` is special. As the last word, it also stands for no word.
    pub pattern: String,
    pub effect: RuleEffect,
}

/// The pattern of a rule that forbids one of the line's commands.
pub fn forbidding<'a>(lists: &'a [CommandRuleList], line: &str) -> Option<&'a str> {
    let commands: Vec<String> = simple_commands(line).iter().flat_map(|command| readings(command)).collect();
    let deciding = |list: &'a CommandRuleList, command: &str| list.0.iter().rfind(|rule| rule.matches(command));
    let mut rules = lists.iter().flat_map(|list| commands.iter().filter_map(|command| deciding(list, command)));
    rules.find(|rule| rule.effect == RuleEffect::Deny).map(|rule| rule.pattern.as_str())
}

impl CommandRule {
    fn matches(&self, command: &str) -> bool {
        let without_arguments = self.pattern.strip_suffix(" *");
        [&*self.pattern].into_iter().chain(without_arguments).any(|pattern| WildMatch::new(pattern).matches(command))
    }
}

type WildMatch = wildmatch::WildMatchPattern<'*', '\0'>;

/// The command without its quotes and variables, and then what each wrapper in it runs.
fn readings(command: &str) -> Vec<String> {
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
        found.push(rest.join(" "));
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
            Some(pattern) => CommandRule { pattern: pattern.into(), effect: RuleEffect::Allow },
            None => CommandRule { pattern: (*rule).into(), effect: RuleEffect::Deny },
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
        assert!(is_forbidden(&rules, "git log | less"));
    }
}
