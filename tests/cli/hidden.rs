//! What errand hides from an agent reaches it in no diff, instruction file or workspace either.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;
use crate::workspaces::{edit, world_with};

const KEY: &str = "made-up-private-text";
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// A world whose repository is `~/.config`, with one commit and one harmless change.
fn dotfiles() -> World {
    let mut world = World::new();
    world.repo = world.path("~/.config");
    world.git(&["init", "-q"]);
    world.write("nvim/init.lua", "first\n");
    world.write("gh/hosts.yml", format!("old {KEY}\n"));
    world.commit();
    world.write("nvim/init.lua", "second\n");
    world
}

/// Keeps two private files in the repository, as a dotfile manager does.
fn link_private_files_into_repository(world: &World) {
    let key = world.write("ssh/id_ed25519", KEY);
    std::fs::set_permissions(&key, PermissionsExt::from_mode(0o600)).unwrap();
    std::fs::create_dir(world.path("~/.ssh")).unwrap();
    symlink(key, world.path("~/.ssh/id_ed25519")).unwrap();
    world.write("docker/config.json", KEY);
    world.write("docker/config.json.backup", KEY);
    symlink(world.path("docker"), world.path("~/.docker")).unwrap();
}

/// The prompt of a task that must succeed.
#[track_caller]
fn sent(world: &World, flags: &[&str]) -> String {
    let name = format!("review {}.", world.prompts().len());
    let result = world.run("fake", json!(name), flags);
    assert_eq!(result["state"], "succeeded", "{result}");
    let prompt = world.prompts().into_iter().find(|prompt| prompt.ends_with(&name)).unwrap();
    assert!(!prompt.contains(KEY), "{prompt}");
    prompt
}

#[test]
fn a_diff_leaves_out_hidden_files_and_names_those_that_changed() {
    let world = dotfiles();
    assert!(!sent(&world, &["--diff=HEAD"]).contains("may hold keys"));

    world.write("gh/hosts.yml", format!("new {KEY}\n"));
    world.write("gcloud/untracked.db", KEY);
    world.write("gh-dash/config.yml", "a neighbour\n");
    let prompt = sent(&world, &["--diff=HEAD"]);
    for part in ["+second", "+a neighbour", "\ngcloud (may hold keys or logins)\ngh (may"] {
        assert_holds(&prompt, part);
    }

    world.commit();
    for revision in ["HEAD~1", "HEAD~1..HEAD", "HEAD~1...HEAD", "HEAD^!", EMPTY_TREE, &format!("{EMPTY_TREE}..HEAD")] {
        assert_holds(&sent(&world, &["--diff", revision]), "+second");
    }

    world.write("gh/hosts.yml", "the only change\n");
    assert_holds(&assert_error(&world.run("fake", json!("r"), &["--diff=HEAD"]), "invalid_request"), "except to gh");
}

#[test]
fn a_diff_leaves_out_both_names_of_a_file_that_moved_into_or_out_of_hiding() {
    let world = dotfiles();
    world.write("token.txt", format!("another {KEY}\n"));
    world.git(&["add", "token.txt"]);
    world.git(&["commit", "-qm", "Add a token"]);
    std::fs::rename(world.path("token.txt"), world.path("gh/token")).unwrap();
    world.git(&["mv", "gh/hosts.yml", "hosts.old"]);
    assert_holds(
        &sent(&world, &["--diff=HEAD"]),
        &["gh", "hosts.old", "token.txt"].map(|name| format!("{name} (may hold keys or logins)\n")).concat(),
    );
}

#[test]
fn a_revision_that_names_a_subtree_or_a_blob_is_refused() {
    let world = dotfiles();
    let subtree = world.git(&["rev-parse", "HEAD:gh"]);
    world.git(&["tag", "-am", "A tree", "tagged", subtree.trim()]);
    let range = format!("{EMPTY_TREE}..HEAD:gh");
    for revision in ["HEAD:gh", subtree.trim(), "tagged", &range, "HEAD:gh/hosts.yml..HEAD:nvim/init.lua"] {
        let refusal = world.run("fake", json!("r"), &["--diff", revision]);
        assert_holds(&assert_error(&refusal, "invalid_request"), "is not a commit");
    }
    assert_eq!(world.records().len(), 0);
}

#[test]
fn a_diff_works_inside_a_hidden_folder_and_not_of_one() {
    let world = dotfiles();
    let refusal = world.run("fake", json!("r"), &["--diff=HEAD", "--access=none", "--cwd=gh"]);
    assert_error(&refusal, "directory_not_allowed");

    world.write("~/.cursor/skills/AGENTS.md", "Notes on skills.\n");
    world.git(&["init", "-q", "../.cursor/skills"]);
    let prompt = sent(&world, &["--diff=HEAD", "--cwd=~/.cursor/skills"]);
    assert_holds(&prompt, "\n+Notes on skills.");
    assert_holds(&prompt, "\nNotes on skills.");
}

#[test]
fn link_targets_and_backups_are_in_no_diff_and_no_workspace() {
    let world = world_with("");
    link_private_files_into_repository(&world);
    world.write("ssh/notes", "harmless\n");
    assert_holds(&sent(&world, &["--diff=HEAD"]), "+harmless");

    let listed = edit(&world, "find . -type f -not -path './.git/*' | sort", &[]);
    assert_eq!(listed["output"], "./README.md\n./ssh/notes\ndone\n");
}

#[test]
fn no_instruction_file_is_taken_from_a_hidden_folder() {
    let world = dotfiles();
    world.write("gh/notes.md", KEY);
    symlink("gh/notes.md", world.path("AGENTS.md")).unwrap();
    world.write("CLAUDE.md", "Plain notes.\n");
    assert_holds(&sent(&world, &[]), "Plain notes.");

    world.write("~/.cursor/CLAUDE.md", KEY);
    world.write("~/.cursor/skills/AGENTS.md", "Notes on skills.\n");
    world.git(&["init", "-q", "../.cursor"]);
    assert_holds(&sent(&world, &["--cwd=~/.cursor/skills"]), "Notes on skills.");
}
