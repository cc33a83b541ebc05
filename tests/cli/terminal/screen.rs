//! Rendering, colour, the pager and the live lines.

use super::{OnTerminal, on_terminal, without_styles};
use crate::support::*;
use crate::workspaces::{edit, world_with};

const ANSWER: &str = "# Result\n\n- **Bold** and `code`\n- hidden&#27;[8m text";

fn has_style(shown: &str) -> bool {
    shown.split("\u{1b}[").skip(1).any(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('m'))
}

#[test]
fn an_answer_is_rendered_on_a_terminal_and_nowhere_else() {
    let world = World::new();
    world.run("fake", json!([{"say": ANSWER}]), &[]);
    for command in ["wait", "show"] {
        let shown = on_terminal(&world, &[command, "last"]);
        assert_holds(&without_styles(&shown), "Result\n\n• Bold and code\n• hidden&#27;[8m text\n");
        assert_holds(&shown, "\u{1b}[1mBold\u{1b}[0m");
    }
    let with = |name: &str| {
        let mut wait = world.command(&["wait", "last"]);
        wait.env(name, "1");
        wait
    };
    assert_eq!(finish(&mut with("CLICOLOR_FORCE"), b"").ok().stdout, format!("{ANSWER}\n"));
    assert_holds(&OnTerminal::start(with("AI_AGENT"), 100).end(), ANSWER);
    let colourless = OnTerminal::start(with("NO_COLOR"), 100).end();
    assert!(!has_style(&colourless) && colourless.contains("• **Bold** and `code`"), "{colourless:?}");
}

#[test]
fn a_diff_is_coloured_and_paged() {
    let world = world_with("");
    edit(&world, "echo Changed > README.md", &[]);
    let piped = world.errand(&["diff", "last"]).ok().stdout;
    assert!(!piped.contains('\u{1b}'));
    let diff = |variables: &[(&str, &str)], flags: &[&str]| {
        let mut diff = world.command(&["diff", "last"]);
        diff.args(flags).envs(variables.iter().copied());
        OnTerminal::start(diff, 100).end()
    };
    let pager = ("PAGER", "echo paged with $LESS; cat");
    let coloured = diff(&[pager], &["--no-pager"]);
    assert_holds(&coloured, "\u{1b}[31m-A project.\u{1b}[0m\n\u{1b}[32m+Changed\u{1b}[0m\n");
    assert_eq!(without_styles(&coloured), piped);
    assert_eq!(diff(&[pager], &[]), format!("paged with FRX\n{coloured}"));
    assert_eq!(diff(&[pager, ("LESS", "S"), ("NO_COLOR", "1")], &[]), format!("paged with S\n{piped}"));
    assert_eq!(diff(&[pager, ("ERRAND_PAGER", "")], &[]), coloured);
    assert!(diff(&[("PAGER", "no-such-pager")], &[]).ends_with(&coloured));
    assert_eq!(finish(world.command(&["diff", "last"]).env(pager.0, pager.1), b"").ok().stdout, piped);

    let result = on_terminal(&world, &["wait", "last"]);
    assert_holds(&result, &coloured);
    assert_holds(&without_styles(&result), "changes: 1 file, +1 -1\n  modified  +1 -1  README.md\n");
}

#[test]
fn findings_are_set_off_on_a_terminal() {
    let world = World::new();
    world.write("README.md", "Changed.\n");
    let title = "Vague \u{202e}words";
    let finding =
        json!({"path": "README.md", "line": 1, "severity": "high", "title": title, "detail": "Say **more**."});
    let answer = json!({"summary": "Seen.", "findings": [finding]}).to_string();
    let shown = on_terminal(&world, &["review", "-p", "fake", &format!("Task:\n{}", json!([{"say": answer}]))]);
    assert_holds(
        &without_styles(&shown),
        "README.md:1: high: Vague <U+202E>words [fake]\n  1 | Changed.\n  Say more.\n",
    );
    assert_holds(&shown, "\u{1b}[31m\u{1b}[1mhigh");
    assert_holds(&world.errand(&["show", "last"]).ok().stdout, "  Say **more**.\n");
}

#[test]
fn each_agent_of_a_group_has_its_own_live_line() {
    let world = World::new();
    world.configure(
        "[providers.a]\nextends = 'fake'\nenv.WORD = 'Apple'\n[providers.b]\nextends = 'fake'\nenv.WORD = 'Berry'",
    );
    let script = json!([{"run": ["awk", "BEGIN { printf \"%s\", ENVIRON[\"WORD\"] }"]}, {"await": "go"}]).to_string();
    let run = OnTerminal::start(world.command(&["run", "-p", "a", "-p", "b", "--id=g", &script]), 100);
    let follows = |name: &str, word: &str| {
        let shown = without_styles(&run.so_far());
        shown.split(name).skip(1).any(|rest| rest.split_whitespace().nth(1) == Some(word))
    };
    wait_until("both lines", || follows("a g-1 ", "Apple") && follows("b g-2 ", "Berry"));
    world.release("go");
    let shown = run.end();
    assert!(!shown.contains("AppleBerry") && !shown.contains("BerryApple"), "{shown}");
}
