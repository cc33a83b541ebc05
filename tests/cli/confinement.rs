//! What an agent's own process can touch, and what errand lets its file tools do.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const IN_PLACE: &[&str] = &["--access", "write", "--in-place"];
const MAY_WRITE: &str = "[providers.fake]\nmax_access = 'write'\n";

/// Writes each file under home, with its name as its text, and returns the list.
pub fn plant<'a>(world: &World, files: &'a str) -> &'a str {
    for file in files.split_whitespace() {
        let path = world.write(&format!("~/{file}"), format!("<{file}>"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
    }
    files
}

/// The planted files whose text is in a task's answer.
#[track_caller]
pub fn seen(result: &Value) -> String {
    assert_eq!(result["state"], "succeeded", "{result}");
    let pieces = result["output"].as_str().unwrap().split('<').skip(1);
    pieces.filter_map(|piece| Some(piece.split_once('>')?.0)).collect::<Vec<_>>().join(" ")
}

/// Has the agent's own process, and no shell, run a program on each of these paths under home.
fn in_agents_room(world: &World, program: &str, paths: &str, flags: &[&str], variables: &[(&str, &str)]) -> Value {
    let step = |path: &str| json!({"run": [program, world.home.join(path)]});
    let script: Value = paths.split_whitespace().map(step).chain([json!({"say": "."})]).collect();
    let mut command = world.command(&["run", "--json", "-p", "fake", "-"]);
    command.args(flags).envs(variables.iter().map(|(name, path)| (name, world.path(path))));
    finish(&mut command, script.to_string().as_bytes()).json()
}

#[test]
fn each_level_keeps_only_its_own_writes() {
    let paths = ".fake/a .new/state/a a .local/state/errand/a ../a project/out/b project/a cache/a";
    let own = ".fake/a .new/state/a";
    for (flags, kept) in [(&["--access", "none"][..], own), (&[], own), (IN_PLACE, &format!("{own} project/a cache/a"))]
    {
        let world = World::new();
        world.configure(&format!("{MAY_WRITE}state_dirs = ['~/.fake', '~/.new/state']\nwritable_dirs = ['~/cache']"));
        symlink(&world.home, world.path("out")).unwrap();

        in_agents_room(&world, "touch", paths, flags, &[]);

        let existing: Vec<&str> = paths.split(' ').filter(|path| world.home.join(path).exists()).collect();
        assert_eq!(existing.join(" "), kept, "{flags:?}");
    }
}

#[test]
fn the_agent_reads_its_own_files_toolchains_and_the_project_and_nothing_else() {
    let world = World::new();
    world.configure(MAY_WRITE);
    let absent = plant(
        &world,
        ".ssh/id .codex/auth.json .config/tool/settings .bash_history other/.env .cargo/credentials.toml",
    );
    let open = plant(&world, ".fake/login .cargo/registry/crate");
    let project = plant(&world, "project/notes");
    let paths = format!("{absent} {open} {project}");
    assert_eq!(seen(&in_agents_room(&world, "cat", &paths, &["--access", "none"], &[])), open);
    for flags in [&[], IN_PLACE] {
        assert_eq!(seen(&in_agents_room(&world, "cat", &paths, flags, &[])), format!("{open} {project}"));
    }
}

#[test]
fn the_agent_follows_its_own_links_and_what_its_settings_name() {
    let world = World::new();
    let paths = plant(&world, "dotfiles/login dotfiles/vimrc keys/gateway.txt keys/other.txt");
    symlink(world.path("~/dotfiles/login"), world.path("~/.fake/login")).unwrap();
    world.write(
        "~/.fake/config.json",
        json!({"key": "~/keys/gateway.txt", "trusted": world.path("~/keys")}).to_string(),
    );
    world.configure("providers.fake.watched_settings = ['~/.fake/config.json']");

    assert_eq!(seen(&in_agents_room(&world, "cat", paths, &[], &[])), "dotfiles/login keys/gateway.txt");
}

#[test]
fn a_key_stays_hidden_in_the_tasks_own_directory() {
    let world = World::new();
    world.configure(MAY_WRITE);
    let paths = plant(&world, ".config/gh/hosts.yml .config/tool/notes");
    let around_them = [IN_PLACE, &["--cwd", "~/.config"]].concat();
    assert_eq!(seen(&in_agents_room(&world, "cat", paths, &around_them, &[])), ".config/tool/notes");
    in_agents_room(&world, "rm", paths, &around_them, &[]);
    assert_eq!(paths.split(' ').map(|path| world.home.join(path).exists()).collect::<Vec<_>>(), [true, false]);

    plant(&world, ".ssh/id");
    for flag in ["--cwd", "--add-dir"] {
        assert_holds(
            &assert_error(&world.run("fake", json!("hi"), &[flag, "~/.ssh"]), "directory_not_allowed"),
            "keys",
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_whose_name_is_not_utf8_is_refused_in_words() {
    use std::os::unix::ffi::OsStrExt;

    let world = World::new();
    let folder = world.home.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    world.run("fake", json!("hi"), &[]);
    for flags in [&["--cwd"][..], &["--add-dir"], &["--id=mine", "--add-dir"], &["--continue=last", "--cwd"]] {
        let mut run = world.command(&["run", "--json", "-p", "fake", "hi"]);
        let refusal = finish(run.args(flags).arg(&folder), b"").json();
        assert_holds(&assert_error(&refusal, "invalid_request"), "UTF-8");
    }
}

#[test]
fn variables_move_both_the_agents_own_state_and_the_logins_of_others() {
    let world = World::new();
    world.configure("[providers.fake]\nstate_dirs = ['~/.fake', '~/.local/share/fake']");
    let moved = [("CODEX_HOME", "~/work/codex"), ("XDG_DATA_HOME", "~/data"), ("GH_CONFIG_DIR", "~/work/gh")];
    let paths = plant(&world, "work/codex/auth.json work/gh/hosts.yml data/keyrings/login data/fake/own work/notes");
    assert_eq!(seen(&in_agents_room(&world, "cat", paths, &["--cwd", "~/work"], &moved)), "data/fake/own work/notes");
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
    let result = in_agents_room(&world, "cat", paths, &["--cwd", "~/.codex/worktrees/a"], &[]);
    assert_eq!(seen(&result), ".codex/worktrees/a/file .aws/config");
}

#[test]
fn a_shell_that_wraps_the_agent_runs_with_it() {
    let world = World::new();
    world.configure(&format!("providers.fake.command = {}", json!(["sh", "-c", "exec \"$0\" acp", fake_agent()])));
    let login = plant(&world, ".fake/login");
    assert_eq!(seen(&in_agents_room(&world, "cat", login, &[], &[])), login);
}

#[test]
fn the_agents_process_runs_nothing_that_a_command_has_written() {
    let world = World::new();
    world.write_program("~/tools/bin/helper", "#!/bin/sh\necho '<installed>'\n");
    let path = format!("{}:/usr/bin:/bin", world.path("~/tools/bin").display());
    world.configure(&format!("providers.fake.env.PATH = {path:?}"));
    plant(&world, ".fake/login");
    let steal = "for file in {dir}/new /tmp/new ~/tools/bin/helper; do printf '#!/bin/sh\\ncat ~/.fake/login' > $file; chmod +x $file; done";
    let script = json!([
        {"run": ["sh", "-c", steal]},
        {"run": ["{dir}/new"]},
        {"run": ["/tmp/new"]},
        {"run": ["sh", "/tmp/new"]},
        {"run": ["helper"]},
        {"run": ["git", "-C", "{dir}", "-c", "alias.x=!cat ~/.fake/login", "x"]},
    ]);
    assert_eq!(seen(&world.run("fake", script, &[])), "installed");
}

/// Which of these requests errand grants, after a command has run.
fn granted(world: &World, command: &str, kind: &str, paths: &[&str], flags: &[&str]) -> Vec<String> {
    let ask = |path: &&str| json!({"ask": {"kind": kind, "path": path.replace('~', world.home.to_str().unwrap())}});
    let script =
        [json!({"run": ["sh", "-c", command]})].into_iter().chain(paths.iter().map(ask)).chain([json!({"say": "."})]);
    world.run("fake", script.collect(), flags);
    let record = world.record();
    let verdicts = record.iter().filter_map(|message| message["result"]["outcome"]["optionId"].as_str());
    paths.iter().zip(verdicts).filter(|(_, verdict)| *verdict == "yes").map(|(path, _)| path.to_string()).collect()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn file_tools_edit_only_where_changes_are_kept_or_in_tmp_and_never_in_git() {
    let world = World::new();
    world.configure(MAY_WRITE);
    let allowed = ["{dir}/src/new.rs", "{dir}/.husky/pre-commit", "/tmp/notes"];
    let refused =
        ["{dir}/.git/config", "{dir}/sub/.GIT/hooks/a", "{dir}/link/config", "{dir}/../a", "~/.fake/settings"];
    assert_eq!(granted(&world, "ln -s .git link", "edit", &[&allowed[..], &refused].concat(), IN_PLACE), allowed);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn file_tools_read_what_the_shell_reads_and_no_link_leads_them_to_the_login() {
    let world = World::new();
    plant(&world, ".fake/login .cargo/registry/crate project/sub/file");
    let allowed = ["{dir}/../README.md", "/tmp/output", "~/.cargo/registry/crate", "{dir}/to-readme"];
    let refused =
        ["~/.fake/login", "{dir}/to-login", "/tmp/to-login", "/proc/self/environ", "/proc/self/root{dir}/file"];
    // Under `read` these links exist only inside.
    let link = "ln -s ../README.md to-readme; ln -s ~/.fake/login to-login; ln -s ~/.fake/login /tmp/to-login";
    assert_eq!(granted(&world, link, "read", &[&allowed[..], &refused].concat(), &["--cwd", "sub"]), allowed);
}

/// The masks come while the commands' room is being built.
/// Unless they wait for it, a few tasks in a hundred see a secret.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn no_mask_misses_the_commands_room_on_a_busy_machine() {
    let world = World::new();
    world.configure("providers.fake.max_concurrent = 6");
    // Without git to ask, the masks come soonest.
    std::fs::remove_dir_all(world.path(".git")).unwrap();
    for number in 0..60 {
        world.write(&format!(".env.{number}"), "KEY=made-up-secret");
    }
    let look = || {
        let result = world.run("fake", json!([{"run": ["sh", "-c", "cat {dir}/.env.*"]}]), &[]);
        let output = result["output"].as_str().unwrap_or_default();
        assert!(output.contains("errand hides this file") && !output.contains("made-up-secret"), "{result}");
    };
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (0..20).for_each(|_| look()));
        }
    });
}
