//! The manual, held against the binary.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn troubleshooting_has_a_row_for_each_error_code_and_no_other() {
    let api = World::new().errand(&["serve", "--openapi"]).json();
    let codes = api["components"]["schemas"]["Code"]["enum"].as_array().unwrap();
    let rows = include_str!("../../docs/troubleshooting.md").lines();
    assert_eq!(
        rows.filter_map(|row| Some(row.strip_prefix("| `")?.split_once("` |")?.0)).collect::<BTreeSet<_>>(),
        codes.iter().map(|code| code.as_str().unwrap()).collect()
    );
}

#[test]
fn the_reference_names_every_command_tool_and_option_of_run() {
    let (world, reference) = (World::new(), include_str!("../../docs/reference.md"));
    let (overview, run) = (world.errand(&["--help"]).stdout, world.errand(&["run", "--help"]).stdout);
    let commands = overview.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let options = run.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let tools = world.mcp(&[]).tools();
    let tools = tools.iter().map(|tool| tool["name"].as_str().unwrap()).filter(|name| !name.starts_with("subagent_"));
    let words = commands.chain(tools).filter(|name| name.starts_with(char::is_alphabetic) && *name != "help");
    let names: Vec<String> = words.map(String::from).chain(options.map(|name| format!("--{name}"))).collect();
    assert!(names.len() > 50, "{names:?}");
    for name in names {
        assert!(["`", " "].iter().any(|end| reference.contains(&format!("`{name}{end}"))), "{name} is missing");
    }
}
