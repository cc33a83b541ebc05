//! Rules for the source itself.

use std::collections::BTreeMap;
use std::path::Path;

const VENDORS: [&str; 10] =
    ["anthropic", "claude", "codex", "copilot", "deepseek", "dsh", "gemini", "openai", "opencode", "qwen"];

/// Where code may name a vendor.
const VENDORS_PLACES: &[&str] = &[
    // The adapters, and the matches that choose one.
    "agent/claude/",
    "agent/codex/",
    "agent/dsh/",
    "agent/acp/copilot/",
    "agent/acp/gemini/",
    "agent/acp/opencode/",
    "agent/acp/dialect.rs",
    "agent/acp/mod.rs",
    "agent/mod.rs",
    "agent/settings.rs",
    // The list of manifests, and the names by which one chooses its adapter.
    "config/layers.rs",
    "config/provider.rs",
    // The same programs as callers.
    "parents/",
    // The names of logins that no agent may read.
    "policy/places.rs",
];

/// Each source file by its path under `src`, without comments and tests.
fn product_code() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let name = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        if !name.ends_with(".rs") || name.contains("tests") || name.starts_with("fuzzing/") {
            continue;
        }
        let source = std::fs::read_to_string(entry.path()).unwrap();
        let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code: Vec<&str> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        sources.insert(name, code.join("\n"));
    }
    assert!(sources.len() > 100, "the source was not found");
    sources
}

#[test]
fn only_adapters_and_manifests_name_a_vendor() {
    let mut strays = Vec::new();
    for (name, code) in product_code() {
        let names_one =
            |line: &&str| VENDORS.iter().any(|vendor| line.to_lowercase().replace("handsh", "").contains(vendor));
        if !VENDORS_PLACES.iter().any(|place| name.starts_with(place)) {
            strays.extend(code.lines().filter(names_one).map(|line| format!("{name}: {}", line.trim())));
        }
    }
    assert!(strays.is_empty(), "move these to an adapter or a manifest: {strays:#?}");
}

#[test]
fn policy_does_no_io() {
    for (name, code) in product_code().into_iter().filter(|(name, _)| name.starts_with("policy/")) {
        for word in ["std::fs", "std::env::var", "tokio::", "async fn", ".exists()", ".is_dir()", ".canonicalize()"] {
            assert!(!code.contains(word), "{name} has `{word}`; let the planner look that up");
        }
    }
}

#[test]
fn a_search_for_a_type_finds_one() {
    let mut homes: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, code) in product_code() {
        for line in code.lines() {
            let mut words = line
                .trim_start()
                .split([' ', '<', '(', ';', ':'])
                .skip_while(|word| ["pub", "crate)", "super)"].contains(word));
            if let (Some("struct" | "enum" | "trait"), Some(type_name)) = (words.next(), words.next()) {
                homes.entry(type_name.into()).or_default().push(name.clone());
            }
        }
    }
    homes.retain(|_, files| files.len() > 1);
    assert!(homes.is_empty(), "rename one of each: {homes:#?}");
}
