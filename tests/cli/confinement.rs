//! What an agent that asks nobody can touch. The fake's `run` step is such an agent.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const WRITE: &[&str] = &["--access", "write", "--in-place"];
const MAY_WRITE: &str = "[providers.fake]\nmax_access = 'write'\n";

/// Those of the paths on which `action` succeeds, when the agent runs it from home.
fn succeeds(world: &World, flags: &[&str], variables: &[(&str, &str)], action: &str, paths: &str) -> String {
    let script =
        format!("cd; for path in {paths}; do ({action} $path) >/dev/null 2>&1 && printf '%s ' $path; done; echo .");
    let mut command = world.command(&["run", "--json", "-p", "fake", "-"]);
    command.args(flags).envs(variables.iter().map(|(name, path)| (name, world.path(path))));
    let result = finish(&mut command, json!([{"run": ["sh", "-c", script]}]).to_string().as_bytes()).json();
    assert_eq!(result["state"], "succeeded", "{result}");
    result["output"].as_str().unwrap().trim().trim_end_matches('.').trim().to_owned()
}

/// Writes each file under home, and returns the list.
fn plant<'a>(world: &World, files: &'a str) -> &'a str {
    for file in files.split_whitespace() {
        std::fs::set_permissions(world.write(&format!("~/{file}"), "text"), PermissionsExt::from_mode(0o600)).unwrap();
    }
    files
}

#[test]
fn each_level_writes_only_to_its_own_places() {
    let world = World::new();
    world.configure(&format!("{MAY_WRITE}state_dirs = ['~/.fake', '~/.new/state']\nwritable_dirs = ['~/cache']"));
    symlink(&world.home, world.path("out")).unwrap();
    let paths =
        ".fake/a .new/state/a /dev/null a .gitconfig .local/state/errand/a ../a project/out/a project/a cache/a";
    let own = ".fake/a .new/state/a /dev/null";
    for (flags, expected) in
        [(&["--access", "none"][..], own), (&[], own), (WRITE, &format!("{own} project/a cache/a"))]
    {
        assert_eq!(succeeds(&world, flags, &[], "echo >>", paths), expected, "{flags:?}");
        assert_eq!(succeeds(&world, flags, &[], "cd $TMPDIR; mkdir d; touch a; mv a", "d/a"), "d/a");
        assert_eq!(succeeds(&world, flags, &[], "rm", ".gitconfig"), "");
    }
}

#[test]
fn keys_and_logins_are_hidden_at_every_level_and_the_directory_at_none() {
    let world = World::new();
    world.configure(MAY_WRITE);
    let private = plant(&world, ".ssh/id .aws/credentials .config/gh/hosts.yml .codex/auth.json .copilot/config.json");
    let open = plant(&world, ".config/tool/settings .cargo/config.toml");
    let paths = format!("{private} .config/errand/config.toml .local/state/errand/errand.db {open} project/README.md");
    assert_eq!(succeeds(&world, &["--access", "none"], &[], "cat", &paths), open);
    for flags in [&[], WRITE] {
        assert_eq!(succeeds(&world, flags, &[], "cat", &paths), format!("{open} project/README.md"));
    }
}

#[test]
fn links_neither_reveal_a_key_nor_hide_their_neighbours() {
    let world = World::new();
    plant(&world, "dotfiles/aws/credentials dotfiles/key dotfiles/vimrc .ssh/config");
    for (target, link) in [("~/dotfiles/aws", "~/.aws"), ("~/dotfiles/key", "~/.ssh/id"), ("~/.ssh", "~/keys")] {
        symlink(world.path(target), world.path(link)).unwrap();
    }
    let paths = ".aws/credentials dotfiles/aws/credentials .ssh/id dotfiles/key keys/config dotfiles/vimrc";
    assert_eq!(succeeds(&world, &[], &[], "cat", paths), "dotfiles/vimrc");
}

#[test]
fn a_key_stays_hidden_in_the_tasks_own_directory() {
    let world = World::new();
    world.configure(MAY_WRITE);
    let paths = plant(&world, ".config/gh/hosts.yml .config/tool/notes");
    let around_them = [WRITE, &["--cwd", "~/.config"]].concat();
    for action in ["cat", "echo >>", "link() { ln $1 .config/tool/copy; }; link", "rm"] {
        assert_eq!(succeeds(&world, &around_them, &[], action, paths), ".config/tool/notes", "{action}");
    }
    plant(&world, ".ssh/id");
    assert_holds(&assert_error(&world.run("fake", json!("hi"), &["--cwd", "~/.ssh"]), "directory_not_allowed"), "keys");
}

#[test]
fn variables_move_both_the_agents_own_state_and_the_logins_of_others() {
    let world = World::new();
    world.configure("[providers.fake]\nstate_dirs = ['~/.fake', '~/.local/share/fake']");
    let moved = [("CODEX_HOME", "~/work/codex"), ("XDG_DATA_HOME", "~/data"), ("GH_CONFIG_DIR", "~/work/gh")];
    let paths = plant(&world, "work/codex/auth.json .codex/auth.json work/gh/hosts.yml data/keyrings/login work/notes");
    assert_eq!(succeeds(&world, &[], &moved, "cat", paths), "work/notes");
    assert_eq!(succeeds(&world, &[], &moved, "touch", "data/fake/a data/a"), "data/fake/a");
}

#[test]
fn what_a_task_needs_shows_through_a_hidden_folder() {
    let world = World::new();
    let agent = format!("#!/usr/bin/env node\nexec '{}' acp\n", fake_agent().display());
    world.write_program("~/.codex/tools/bin/agent", &agent);
    let node = world.write_program("~/.copilot/runtime/bin/node", "#!/bin/sh\nexec sh \"$@\"\n");
    world.configure(&format!(
        "[providers.fake]\ncommand = ['~/.codex/tools/bin/agent']\nreadable_dirs = ['~/.aws']\nenv.PATH = {}",
        json!(format!("{}:/usr/bin:/bin", node.parent().unwrap().display()))
    ));
    let paths = plant(&world, ".codex/auth.json .copilot/config.json .codex/worktrees/a/file .aws/config");
    let readable = succeeds(&world, &["--cwd", "~/.codex/worktrees/a"], &[], "cat", paths);
    assert_eq!(readable, ".codex/worktrees/a/file .aws/config");
}

#[test]
fn an_edit_is_allowed_only_inside_the_directory_and_outside_git() {
    let world = World::new();
    world.configure(MAY_WRITE);
    symlink(world.path(".git"), world.path("link")).unwrap();
    let edit = |path: &str| json!({"ask": {"kind": "edit", "path": format!("{{dir}}/{path}")}});
    let paths = ["src/new.rs", ".gitignore", ".git/config", "sub/.GIT/hooks/a", "link/config", "../a"];
    let mut script = paths.map(edit).to_vec();
    script.extend([json!({"ask": {"kind": "execute", "path": "/"}}), json!({"say": "done"})]);
    let result = world.run("fake", script.into(), WRITE);
    assert_eq!(result["denied"].as_array().unwrap().len(), 5, "{result}");
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_sandbox_for_commands_edits_go_on_and_commands_are_off_or_refused() {
    let world = World::new();
    let broken = world.write_program("~/bin/bwrap", "#!/bin/sh\necho 'no user namespaces' >&2; exit 1\n");
    let errand = |arguments: &[&str]| {
        finish(world.command(arguments).arg("--json").env("PATH", broken.parent().unwrap()), b"").json()
    };
    let dry_run = || errand(&[&["run", "-p", "claude_code", "--dry-run", "hi"], WRITE].concat());

    let plan = dry_run().to_string();
    for part in ["--tools=Read,Glob,Grep,Edit,Write\"", "Landlock limits writes", "Landlock hides", "bwrap and socat"] {
        assert_holds(&plan, part);
    }
    assert_holds(&errand(&["doctor", "-p", "claude_code"]).to_string(), "under `write`, commands are off");

    world.configure("[providers.claude_code]\ncommands = true");
    let refusal = assert_error(&dry_run(), "unsupported");
    assert_holds(&refusal, "no user namespaces");
    assert_holds(&refusal, "Install bubblewrap");
}
