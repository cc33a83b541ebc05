//! Which instruction files and skills reach an agent, and what a repository cannot bring in with them.
//! `tests/real/test_instructions.py` holds the manifests against the real CLIs.

use std::os::unix::fs::symlink;

use crate::support::*;
use crate::workspaces::{WRITE, configure, id, shell, world_with};

const AGENT: &str = "claude_code";
const SKILL: &str = "---\ndescription: >\n  Sorts birds,\n  by wing.\n---\nThe skill's steps.\n";

/// The prompt of a new task.
fn sent(world: &World, provider: &str, flags: &[&str]) -> String {
    let task = format!("task {}", world.prompts().len());
    let result = world.run(provider, json!(task), flags);
    assert_eq!(result["state"], "succeeded", "{result}");
    world.prompts().into_iter().find(|prompt| prompt.ends_with(&task)).unwrap()
}

/// The dry-run's lines, with paths from the repository or from `~`.
fn listed(world: &World, provider: &str, flags: &[&str]) -> Vec<String> {
    lines(world, &world.run(provider, json!("x"), &[flags, &["--dry-run"]].concat()))
}

fn lines(world: &World, plan: &Value) -> Vec<String> {
    let line = |note: &Value| {
        let words: Vec<&str> = ["path", "delivery", "detail"].iter().filter_map(|key| note[key].as_str()).collect();
        let from_repository = words.join(" ").replace(&format!("{}/", world.repo.display()), "");
        from_repository.replace(world.home.to_str().unwrap(), "~")
    };
    plan["instructions"].as_array().unwrap_or_else(|| panic!("{plan}")).iter().map(line).collect()
}

fn link(world: &World, name: &str, target: &str) {
    std::fs::create_dir_all(world.path(name).parent().unwrap()).unwrap();
    symlink(world.path(target), world.path(name)).unwrap();
}

#[test]
fn notes_come_from_the_outside_in_and_the_dry_run_lists_them() {
    let world = World::new();
    for name in ["~/.claude/CLAUDE.md", "~/CLAUDE.md", "app/CLAUDE.local.md", "app/api/CLAUDE.md", "web/CLAUDE.md"] {
        world.write(name, format!("Rule of {name}."));
    }
    world.write("CLAUDE.md", "\u{feff}See @docs/style.md.\r\n");
    world.write("docs/style.md", "\u{feff}Be brief.".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    world.write(".claude/rules/rust.md", "---\r\npaths: **/*.rs\r\n---\r\nNo unwrap. @../../docs/errors.md");
    world.write("docs/errors.md", "Name the cause.");
    world.write("app/.claude/skills/sort/SKILL.md", SKILL);
    world.write("app/.claude/skills/sort/AGENTS.md", "Part of the skill.");
    world.write(".claude/commands/ship.md", "---\ndisable-model-invocation: true\n---\nShip it.");
    world.commit();

    assert_eq!(
        listed(&world, AGENT, &["--cwd=app"]),
        [
            "~/.claude/CLAUDE.md sent",
            "~/CLAUDE.md sent",
            "CLAUDE.md sent",
            "docs/style.md sent",
            ".claude/rules/rust.md sent for files matching **/*.rs in ~/project",
            "docs/errors.md sent for files matching **/*.rs in ~/project",
            ".claude/commands/ship.md offered",
            "app/CLAUDE.local.md sent",
            "app/.claude/skills/sort/SKILL.md offered",
            "app/api/CLAUDE.md sent for files in app/api",
        ]
    );
    let prompt = sent(&world, AGENT, &["--cwd=app"]);
    let order = ["Rule of ~/.claude", "Rule of ~/CLAUDE", "Be brief.", "Rule of app/CLAUDE", "Rule of app/api"];
    assert!(order.map(|part| prompt.find(part).unwrap()).is_sorted(), "{prompt}");
    assert_holds(&prompt, "/sort/SKILL.md): Sorts birds, by wing.");
    assert_holds(&prompt, "/ship.md): Use it only if the task asks");
    assert!(!prompt.contains("The skill's steps") && !prompt.contains("Rule of web"));
    assert_holds(&world.errand(&["run", "--dry-run", "-p", AGENT, "x"]).ok().stdout, "/docs/style.md: sent\n");
}

#[test]
fn links_cycles_and_copies_bring_a_text_once() {
    let world = World::new();
    world.write("AGENTS.md", "One. @a.md @CLAUDE.md");
    link(&world, "CLAUDE.md", "AGENTS.md");
    world.write("a.md", "Two. @AGENTS.md @a.md");
    link(&world, ".claude/rules/loop", ".claude/rules");
    world.write(".claude/rules/scoped.md", "---\npaths: [a]\n---\n@../../late.md");
    world.write("CLAUDE.local.md", "@late.md");
    world.write("late.md", "Three.");
    world.write("x/CLAUDE.md", "Four.");
    world.write("y/CLAUDE.md", "Four.");
    let prompt = sent(&world, AGENT, &[]);
    assert_eq!(["One.", "Two.", "Three.", "Four."].map(|part| prompt.matches(part).count()), [1; 4], "{prompt}");
    let listed = listed(&world, AGENT, &[]);
    for line in ["late.md sent", "x/CLAUDE.md sent for files in x and for files in y"] {
        assert!(listed.contains(&line.into()), "{listed:#?}");
    }
}

#[test]
fn a_repositorys_imports_and_links_reach_only_what_the_task_may_read() {
    let world = World::new();
    let names = ["~/diary.md", "../diary.md", "~/.ssh/id_rsa", ".env", ".git/config", "link.md", "closed/a.md"];
    for name in ["~/diary.md", "~/.ssh/id_rsa", ".env", "closed/a.md", "~/shared/rule.md", "~/shared/one/SKILL.md"] {
        world.write(name, "private words");
    }
    world.git(&["config", "user.name", "private words"]);
    link(&world, "link.md", "~/diary.md");
    link(&world, ".claude/rules", "~/shared");
    link(&world, ".claude/skills", "~/shared");
    link(&world, "AGENTS.md", ".env");
    link(&world, "CLAUDE.local.md", "/dev/zero");
    world.write("logo.png", b"\x89PNG\0");
    world.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(closed/**)"]}}"#);
    world.write("CLAUDE.md", names.map(|name| format!("@{name} ")).concat() + "@logo.png @nobody");
    // Nor does a file of the repository gain by being imported by the user's.
    world.write("~/.claude/CLAUDE.md", "@~/project/CLAUDE.md");

    assert!(!sent(&world, AGENT, &[]).contains("private words"));
    let listed = listed(&world, AGENT, &[]).join("\n");
    for line in [
        "~/diary.md left_out it leads out of what the task may read",
        "link.md left_out it leads out",
        ".claude/skills/one/SKILL.md left_out it leads out",
        "AGENTS.md left_out it may hold a secret",
        ".git/config left_out it may hold a secret",
        "closed/a.md left_out a deny rule",
        "logo.png left_out it cannot be read: it is not text",
    ] {
        assert_holds(&listed, line);
    }
    world.write("~/shared/rule.md", "A shared rule.");
    assert_holds(&sent(&world, AGENT, &["--add-dir=~/shared"]), "A shared rule.");
    world.write(".claude/CLAUDE.md", "@~/.claude/projects.md");
    world.write("~/.claude/projects.md", "A rule for all work trees.");
    assert_holds(&sent(&world, AGENT, &["--add-dir=~/.claude/projects.md"]), "A rule for all work trees.");
}

#[test]
fn the_users_imports_go_anywhere_but_to_keys_and_logins() {
    let world = World::new();
    world.write("~/.claude/CLAUDE.md", "@style.md @~/notes/lint.json @.credentials.json @~/.ssh/work @~/.env");
    world.write("~/.claude/style.md", "Be brief.");
    world.write("~/notes/lint.json", "Strict.");
    for name in ["~/.claude/.credentials.json", "~/.ssh/work", "~/.env"] {
        world.write(name, "private words");
    }
    let prompt = sent(&world, AGENT, &[]);
    assert!(prompt.contains("Be brief.") && prompt.contains("Strict.") && !prompt.contains("private words"));
}

#[test]
fn a_parent_passes_on_no_note_or_skill_that_it_may_not_read() {
    let world = World::new();
    world.write("~/.claude/CLAUDE.md", "private words");
    world.write("~/CLAUDE.md", "more private words");
    world.write("~/.claude/skills/one/SKILL.md", "---\ndescription: private words\n---\n");
    world.write("CLAUDE.md", "Open words.");
    let entries = [json!({"path": {"type": "path", "path": world.repo}, "access": "read"})];
    let profile = json!({"type": "managed", "file_system": {"type": "restricted", "entries": entries}});
    let directory = format!("file://{}", world.repo.display());
    let mut parent = world.mcp(&[]);
    parent.meta = json!({"codex/sandbox-state": {"sandboxCwd": directory, "permissionProfile": profile}});
    assert_eq!(parent.call("subagent_claude_code", json!({"prompt": "hi"}))["state"], "succeeded");
    let prompt = world.prompts().remove(0);
    assert!(prompt.contains("Open words.") && !prompt.contains("private words"), "{prompt}");
}

#[test]
fn what_does_not_fit_is_cut_or_named_and_the_folder_of_the_task_comes_first() {
    let world = world_with("providers.fake.instructions.max_bytes = 4096");
    world.write("AGENTS.md", "A long rule. ".repeat(1000));
    world.write("CLAUDE.md", "A short rule.");
    for name in ["api", "web"] {
        world.write(&format!("{name}/AGENTS.md"), format!("Rule of {name}. ").repeat(60));
    }
    world.run("fake", json!("Mend web/index.js"), &[]);
    let prompt = world.prompts().remove(0);
    for part in ["A short rule.", "[cut here", "Rule of web.", "/api/AGENTS.md, for files in "] {
        assert_holds(&prompt, part);
    }
    assert!(!prompt.contains("Rule of api."));
    assert_eq!(
        listed(&world, "fake", &[]),
        [
            "AGENTS.md cut",
            "CLAUDE.md sent",
            "api/AGENTS.md sent for files in api",
            "web/AGENTS.md named for files in web"
        ]
    );

    for number in 0..100 {
        world.write(&format!(".agents/skills/{number}/SKILL.md"), SKILL);
    }
    let prompt = sent(&world, "fake", &[]);
    assert!(prompt.contains("There is no room to name") && prompt.len() < 8000, "{prompt}");
    assert_eq!(listed(&world, "fake", &[]).len(), 104);
}

#[test]
fn nested_notes_of_a_large_repository_are_found_in_every_kind_of_index() {
    let world = World::new();
    for number in 0..1100 {
        world.write(&format!("a/{number}"), "");
    }
    let deep = format!("a/{}/b", "long".repeat(50));
    world.write(&format!("{deep}/.claude/rules/é.md"), "Deep.");
    world.write("z/y/CLAUDE.md", "Last.");
    world.write("z/y/module/in/CLAUDE.md", "In a submodule.");
    for step in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Begin"]] {
        world.git(&[&["-C", "z/y/module"], step].concat());
    }
    let check = || {
        let listed = listed(&world, AGENT, &[]);
        assert_eq!(listed.iter().filter(|line| line.contains(" sent ")).count(), 3, "{listed:#?}");
        assert_holds(&listed[3], "not_searched for files that git does not track");
    };
    world.commit();
    check();
    world.write("a/new", "");
    for change in
        [&["add", "-N", "a/new"][..], &["update-index", "--index-version=4"], &["update-index", "--split-index"]]
    {
        world.git(change);
        check();
    }
    std::fs::remove_dir_all(world.path(".git")).unwrap();
    world.git(&["init", "-q", "--object-format=sha256"]);
    world.git(&["-c", "advice.addEmbeddedRepo=false", "add", "a", "z/y/CLAUDE.md"]);
    assert_eq!(listed(&world, AGENT, &[]).iter().filter(|line| line.contains(" sent ")).count(), 2);

    world.write(".git/index", "DIRC\0\0\0\x02\x7f\0\0\0 damaged");
    assert_holds(&sent(&world, AGENT, &[]), "There may be more notes for agents below");
}

#[test]
fn a_work_tree_inside_its_main_one_gets_its_own_notes_and_the_users_local_ones() {
    let world = World::new();
    world.write("CLAUDE.md", "Old rule.");
    world.commit();
    world.write("CLAUDE.local.md", "Local rule.");
    world.git(&["worktree", "add", "-q", "trees/one"]);
    world.write("trees/one/CLAUDE.md", "New rule.");
    assert_eq!(listed(&world, AGENT, &["--cwd=trees/one"]), ["CLAUDE.local.md sent", "trees/one/CLAUDE.md sent"]);
}

#[test]
fn each_turn_gets_what_its_thread_lacks() {
    let world = World::new();
    world.write("~/.claude/CLAUDE.md", "The user's rule.");
    world.write("~/.claude/skills/sort/SKILL.md", SKILL);
    world.write("CLAUDE.md", "The project's rule.");
    let first = world.run(AGENT, json!("first"), &["--keep", "--access=none"]);
    let told =
        |prompt: &str| ["The user's rule.", "The project's rule.", "Sorts birds"].map(|part| prompt.contains(part));
    assert_eq!(told(&world.prompts()[0]), [true, false, false]);
    let go_on = ["--continue", id(&first), "--access=read"];
    assert_eq!(told(&sent(&world, AGENT, &go_on)), [false, true, true]);
    assert_eq!(told(&sent(&world, AGENT, &go_on)), [false; 3]);
    let plan = world.run(AGENT, json!("x"), &[&go_on[..], &["--dry-run"]].concat());
    assert_eq!(lines(&world, &plan)[0], "~/.claude/CLAUDE.md sent_earlier");
}

#[test]
fn each_candidate_of_a_route_gets_its_own_notes_and_a_manifest_says_which() {
    let world = world_with(
        "routes.both.providers = ['claude_code', 'fake']\n\
         [providers.fake.instructions]\nproject_files = [['FAKE.override.md', 'FAKE.md']]\nimport_depth = 1",
    );
    world.write("CLAUDE.md", "For one.");
    world.write("FAKE.override.md", "");
    world.write("FAKE.md", "For the other. @a.md");
    world.write("a.md", "@b.md");
    world.write("b.md", "Too far.");
    let plan = world.run("both", json!("x"), &["--dry-run"]);
    assert_eq!(lines(&world, &plan), ["CLAUDE.md sent"]);
    assert_eq!(
        lines(&world, &plan["fallbacks"][0]),
        ["FAKE.md sent", "a.md sent", "b.md left_out it is imported too many times over"]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_write_task_opens_skills_that_git_ignores_and_no_more_of_home() {
    let world = World::new();
    configure(&world, "providers.fake.instructions.user_skills = ['~/.fake/skills/*/SKILL.md']");
    world.write(".gitignore", ".agents\n");
    world.write(".agents/skills/own/SKILL.md", "Project's.\n");
    world.write("~/.fake/skills/own/SKILL.md", "User's.\n");
    world.write("~/.fake/skills/own/.env", "private words\n");
    world.write("~/.fake/login", "private words\n");
    world.write("~/diary", "private words\n");
    // Its folder would be all of home.
    world.write("~/SKILL.md", "Stray.\n");
    link(&world, "~/.fake/skills/stray", "~/");
    let files = ".agents/skills/own/SKILL.md ~/.fake/skills/own/SKILL.md ~/SKILL.md";
    let script = format!("cat {files}; cat ~/.fake/login ~/diary ~/.fake/skills/*/.env ~/.fake/skills/*/diary || true");
    let result = world.run("fake", json!([shell(&script)]), &[WRITE]);
    let output = result["output"].as_str().unwrap();
    assert!(output.contains("Project's.\nUser's.\nStray.\n") && !output.contains("private words"), "{result}");
    assert_holds(&world.prompts()[0], &format!("own ({})", world.path(".agents/skills/own/SKILL.md").display()));
}
