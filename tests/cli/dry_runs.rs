//! What each built-in provider would be launched with, at each access level. Review a change to a snapshot as a
//! change to a limit. `INSTA_UPDATE=always cargo test dry_runs` writes them anew.

use std::path::PathBuf;

use crate::support::*;

const PROVIDERS: [&str; 8] = ["claude_code", "codex", "copilot", "gemini_copilot", "dsh", "opencode", "gemini", "qwen"];

#[test]
fn each_provider_at_each_access_level() {
    let world = World::new();
    let programs = ["claude", "codex", "copilot", "dsh", "opencode", "gemini", "qwen"]
        .map(|name| world.write_program(&format!("~/bin/{name}"), "#!/bin/sh\n"));
    let command = |at: usize| json!([programs[at]]);
    let tables =
        [("claude_code", 0), ("codex", 1), ("copilot", 2), ("dsh", 3), ("opencode", 4), ("gemini", 5), ("qwen", 6)];
    let tables = tables.map(|(name, at)| format!("[providers.{name}]\ncommand = {}\n", command(at)));
    world.write("~/.config/errand/config.toml", tables.concat());

    for provider in PROVIDERS {
        let mut shown = String::new();
        for access in ["none", "read", "write"] {
            let finished = world.errand(&["run", "--dry-run", "--json", "-p", provider, "--access", access, "Hello"]);
            let mut plan = finished.json();
            // These tell of the machine and the moment.
            for field in ["workspace", "prompt_bytes", "env_dropped"] {
                plan.as_object_mut().unwrap().shift_remove(field);
            }
            let is_toolchain = |word: &str| word.starts_with("--add-dir=") && !["/tmp", "/usr"].contains(&&word[10..]);
            plan["command"].as_array_mut().unwrap().retain(|word| !is_toolchain(word.as_str().unwrap()));
            plan["env_kept"].as_array_mut().unwrap().retain(|name| !name.as_str().unwrap().contains("_CERT"));
            let workspace = finished.json()["workspace"].as_str().map_or("<none>".into(), PathBuf::from);
            let site = workspace.ancestors().nth(2).unwrap_or(&workspace).to_str().unwrap().to_owned();
            let text = yaml_serde::to_string(&plan).unwrap().replace(&site, "<site>");
            let text = text.replace(world.home.to_str().unwrap(), "~");
            let above_home = world.home.parent().unwrap().to_str().unwrap();
            shown += &format!("# {access}\n{}\n", text.replace(above_home, "<world>"));
        }
        insta::assert_snapshot!(provider, shown);
    }
}
