//! What errand costs a parent in context.

use crate::support::*;

#[test]
fn tool_definitions_for_six_providers_stay_under_ten_kilobytes() {
    let providers = ["claude_code", "codex", "copilot", "gemini_copilot", "dsh", "opencode"];
    let world = World::new();
    let tables = providers.map(|name| format!("[providers.{name}]\nenabled = true\ncommand = ['/bin/sh']\n"));
    world.configure(&format!("[providers.fake]\nenabled = false\n{}", tables.concat()));
    let tools = world.mcp(&[]).tools();
    for name in providers {
        assert!(tools.iter().any(|tool| tool["name"] == format!("subagent_{name}")), "{name}");
    }
    let bytes = json!(tools).to_string().len();
    assert!(bytes <= 10_000, "the definitions take {bytes} bytes");
}
