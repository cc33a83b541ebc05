//! What `--help` adds to the grammar: groups of commands, examples, and the defaults in force.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches, Parser};

use super::args::Cli;
use super::screen::{BOLD, Screen};
use crate::config::Provider;
use crate::router::Router;
use crate::task::Interval;

const GROUPS: &[(&str, &[&str])] = &[
    ("Start a task", &["run", "review", "retry"]),
    ("Follow tasks", &["list", "show", "wait", "logs", "send", "approve", "deny", "cancel"]),
    ("Take a task's changes", &["diff", "apply", "discard"]),
    ("Conversations", &["conversations", "history", "threads", "import"]),
    ("Agents and spending", &["doctor", "models", "roles", "usage"]),
    ("Set up", &["install", "uninstall", "config", "completions", "gc"]),
    ("Serve", &["serve", "token", "mcp", "acp"]),
];

const FIRST_STEPS: &[&str] = &[
    "errand doctor",
    "errand run 'Why does the build fail?'",
    "errand run --access write --check 'make test' 'Fix the failing test'",
    "errand diff last",
    "errand apply last",
    "errand review",
];

/// Each goes into the help of its command.
const EXAMPLES: &[&str] = &[
    "errand run 'Why does the build fail?'",
    "errand run --access write --check 'make test' 'Fix the failing test'",
    "errand run --continue last 'Now add a test'",
    "errand run --background 'List the unused functions'",
    "errand review",
    "errand review --staged --fail-on high",
    "errand review --base main 'Look for races' -- src",
    "errand list --state failed",
    "errand wait",
    "errand wait last --timeout 5m",
    "errand logs last --follow",
    "errand send last 'Leave the tests alone'",
    "errand diff last --stat",
    "errand diff last -- src",
    "errand apply last",
    "errand apply last --branch fix-login",
    "errand apply last --undo",
    "errand doctor --self-test",
    "errand usage --since 7d --by project",
    "errand config providers",
    "errand gc --older-than 30d",
    "errand serve --open",
];

const CLOSING: &str = "An ID is a task's id, a unique start of it, or `last` for this project's newest.\n\
                       `errand COMMAND --help` has a command's options.\n\
                       Exit status: 0 success, 1 the task or its check failed, 2 refused.";

/// Exits where the arguments ask for help or are wrong. Only then is the help put together, which reads the config.
pub fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|_| {
        let parsed = with_help().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
        parsed.unwrap_or_else(|error| with_tip(error).exit())
    })
}

/// A stray word is mostly the second of a prompt or a message.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let mentions = |kind, holds: &dyn Fn(&str) -> bool| error.get(kind).is_some_and(|value| holds(&value.to_string()));
    let is_stray_word = error.kind() == ErrorKind::UnknownArgument
        && mentions(ContextKind::InvalidArg, &|word| !word.starts_with('-'))
        && mentions(ContextKind::Usage, &|usage| ["PROMPT", "FOCUS", "MESSAGE"].iter().any(|it| usage.contains(it)));
    if is_stray_word {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec!["put the whole text in quotes".into()]));
    }
    error
}

fn with_help() -> Command {
    let default_choice = Router::open().and_then(|router| router.default_choice()).ok();
    let command = Cli::command().mut_subcommands(|command| {
        let prefix = format!("errand {} ", command.get_name());
        let own: Vec<&str> = EXAMPLES.iter().copied().filter(|line| format!("{line} ").starts_with(&prefix)).collect();
        let command = if own.is_empty() { command } else { command.after_help(examples(&own)) };
        match &default_choice {
            Some((chosen, provider)) => with_defaults(command, chosen, provider),
            None => command,
        }
    });
    let groups: Vec<String> = GROUPS.iter().map(|(name, members)| group(name, members, &command)).collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n\n{}\n{{options}}{{after-help}}",
        groups.join("\n\n"),
        heading("Options")
    );
    command.help_template(template).after_help(format!("{}\n\n{CLOSING}", examples(FIRST_STEPS)))
}

fn group(name: &str, members: &[&str], root: &Command) -> String {
    const NAME_WIDTH: usize = 15;
    let screen = Screen::stdout();
    let line = |member: &&str| {
        let about = root.find_subcommand(member).and_then(Command::get_about).expect("a test holds the groups to that");
        let lead = format!("  {}{}", screen.paint(&BOLD, member), " ".repeat(NAME_WIDTH - member.len()));
        screen.wrap(&about.to_string(), &lead, &" ".repeat(2 + NAME_WIDTH))
    };
    [heading(name)].into_iter().chain(members.iter().map(line)).collect::<Vec<_>>().join("\n")
}

fn examples(lines: &[&str]) -> String {
    format!("{}\n  {}", heading("Examples"), lines.join("\n  "))
}

fn heading(name: &str) -> String {
    Screen::stdout().paint(&BOLD.underlined(), format_args!("{name}:"))
}

/// Replaces each "[default: …]" that depends on the config with what a task would get here and now.
fn with_defaults(command: Command, chosen: &str, provider: &Provider) -> Command {
    let name = &provider.name;
    let cap: Vec<String> =
        provider.task_cap.iter().map(|(unit, count)| format!("{unit}={}", unit.to_amount(count))).collect();
    command.mut_args(|argument| {
        let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
        let Some((about, _)) = help.split_once(" [default: ") else { return argument };
        let value = match argument.get_id().as_str() {
            "provider" | "providers" => return argument.help(format!("{about} [default: {chosen}]")),
            "access" => Some(provider.default_access.to_string()),
            "approvals" => Some(provider.approvals.to_string()),
            "model" => provider.model.clone(),
            "effort" => provider.effort.clone(),
            "timeout" => provider.timeout.as_ref().map(Interval::to_string),
            "check_retries" => Some(provider.check_retries.to_string()),
            "cap" => Some(if cap.is_empty() { "none".into() } else { cap.join(",") }),
            _ => None,
        };
        match value {
            Some(value) => argument.help(format!("{about} [default for {name}: {value}]")),
            None => argument,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let root = Cli::command();
        let mut commands: Vec<&str> =
            root.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, members)| members.iter().copied()).collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(commands, grouped);
    }

    #[test]
    fn each_example_parses() {
        for example in FIRST_STEPS.iter().chain(EXAMPLES) {
            assert!(Cli::try_parse_from(shlex::split(example).unwrap()).is_ok(), "{example}");
        }
    }
}
