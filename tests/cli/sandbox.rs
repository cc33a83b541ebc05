//! The commands' room: an ordinary machine, with the project and no secret.

use std::os::unix::fs::symlink;

use crate::confinement::{plant, seen};
use crate::support::*;

const WRITE: &str = "--access=write";

pub fn world_with(toml: &str) -> World {
    let world = World::new();
    world.configure(&format!("[providers.fake]\nmax_access = 'write'\n{toml}"));
    world
}

/// A task that runs each script as a command of its own.
pub fn commands(scripts: &[&str]) -> Value {
    scripts.iter().map(|script| json!({"run": ["bash", "-c", script]})).chain([json!({"say": "."})]).collect()
}

#[track_caller]
pub fn output(result: &Value) -> &str {
    assert_eq!(result["state"], "succeeded", "{result}");
    result["output"].as_str().unwrap().trim_end_matches('.').trim()
}

fn run_with(world: &World, script: &str, flags: &[&str], variables: &[(&str, &str)]) -> Value {
    let mut command = world.command(&["run", "--json", "-p", "fake", "-"]);
    command
        .args(flags)
        .envs(variables.iter().map(|(name, value)| (name, value.replace('~', world.home.to_str().unwrap()))));
    finish(&mut command, commands(&[script]).to_string().as_bytes()).json()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn under_read_commands_write_and_the_project_is_unchanged() {
    let world = world_with("");
    let change = "mkdir build; echo a > build/out; echo b > ~/b; echo c > /tmp/c; rm README.md; git commit -qam Gone";
    let result = world.run("fake", commands(&[change, "cat build/out ~/b /tmp/c; git log --format=%s"]), &[]);

    assert_eq!(output(&result), "a\nb\nc\nGone\nChange");
    assert_eq!([world.git(&["status", "--short"]), world.git(&["log", "--format=%s"])], ["", "Change\n"]);
    world.wait_until_nothing_runs();
    assert!(!world.path("~/b").exists() && world.temporary().read_dir().unwrap().next().is_none());
}

#[test]
fn a_command_has_its_status_and_a_background_process_lasts_until_the_task_ends() {
    let world = world_with("");
    let server = "cd $TMPDIR; mkfifo in out; (while :; do tr a-z A-Z < in > out; done) > /dev/null 2>&1 &";
    let result = world.run(
        "fake",
        commands(&[server, "cd $TMPDIR; echo hello > in & cat out", "kill -9 $PPID 2> /dev/null; echo alive"]),
        &[WRITE, "--check", "exit 7"],
    );

    assert_eq!(output(&result), "HELLO\nalive");
    assert_eq!(result["check"]["exit_code"], 7);
    world.wait_until_nothing_runs();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_command_ends_with_the_process_that_started_it() {
    let world = world_with("");
    let stubborn = "trap '' TERM; sleep 100 & echo $! > /tmp/pid; kill -0 $!; wait";
    let script = json!([
        {"run": ["timeout", "1", "bash", "-c", stubborn]},
        {"run": ["bash", "-c", "while test -s /tmp/pid && kill -0 $(cat /tmp/pid); do sleep 0.05; done 2> /dev/null; echo ended"]},
    ]);
    assert_eq!(output(&world.run("fake", script, &["--timeout", "60s"])), "ended");
}

#[test]
fn commands_see_toolchains_and_settings_but_no_secret() {
    let world = world_with("");
    let open = plant(
        &world,
        ".cargo/registry/crate .m2/repository/jar .nvm/node .pyenv/version go/pkg/mod .local/share/uv/python/os.py \
         sdk/lib/library opt/tool/lib/module libs/own.py",
    );
    let absent = plant(
        &world,
        ".fake/login .cargo/credentials.toml .npmrc other/.env other/lib/a opt/tool/.env opt/tool/etc/npmrc libs/.env Downloads/tax",
    );
    world.write_program("~/opt/tool/bin/tool", "#!/bin/sh\necho '<tool>'");
    world.write_program("~/Downloads/linked", "#!/bin/sh\necho '<linked>'");
    world.write_program("~/other/bin/script", "#!/bin/sh\necho '<script>'");
    world.git(&["init", "-q", "../other"]);
    std::fs::create_dir_all(world.path("~/.local/bin")).unwrap();
    symlink(world.path("~/opt/tool/bin/tool"), world.path("~/.local/bin/tool")).unwrap();
    symlink("../../Downloads/linked", world.path("~/.local/bin/linked")).unwrap();
    let variables =
        [("PATH", "~/.local/bin:~/other/bin:/usr/bin:/bin"), ("JAVA_HOME", "~/sdk"), ("PYTHONPATH", "~/libs")];
    let script =
        format!("cd; cat {open} {absent}; bash -lc 'tool; linked; script'; echo changed > .cargo/registry/crate");

    assert_eq!(seen(&run_with(&world, &script, &[], &variables)), format!("{open} tool linked script"));
    assert_eq!(world.read("~/.cargo/registry/crate"), "<.cargo/registry/crate>");
}

#[test]
fn a_projects_python_is_there_but_not_whatever_its_link_names() {
    let world = world_with("");
    let paths = plant(&world, "conda/lib/python3.13/os.py notes/lib/python3.13/diary");
    for (installation, folder) in [("conda", ".venv/bin"), ("notes", "web/.venv/bin")] {
        let python = world.write_program(&format!("~/{installation}/bin/python"), "#!/bin/sh");
        std::fs::create_dir_all(world.path(folder)).unwrap();
        symlink(python, world.path(folder).join("python")).unwrap();
    }
    let result = world.run("fake", commands(&[&format!("cd; cat {paths}")]), &["--cwd", "web"]);
    assert_eq!(seen(&result), "conda/lib/python3.13/os.py");
}

#[test]
fn commands_and_the_check_get_the_same_variables_and_no_login() {
    let world = world_with(
        "pass_env = ['NODE_MODE', 'LIBRARY', 'MODEL_KEY', 'GATEWAY']\ncommand_env = ['TEST_PASSWORD']\nenv = { MODE = 'test', OWN_TOKEN = 'made-up-3' }",
    );
    let variables = [
        ("LIBRARY", "/lib"),
        ("NODE_MODE", "development"),
        ("MODEL_KEY", "made-up-1"),
        ("GATEWAY", "made-up-2"),
        ("TEST_PASSWORD", "made-up-4"),
        ("OTHER", "x"),
        ("HTTPS_PROXY", "http://proxy"),
    ];
    let names = "env | cut -d= -f1 | grep -E 'LIBRARY|KEY|GATEWAY|PASSWORD|MODE|TOKEN|OTHER|PROXY' | sort | xargs";

    let result = run_with(&world, names, &[WRITE, "--check", names], &variables);

    assert_eq!(
        [output(&result), result["check"]["output"].as_str().unwrap().trim()],
        ["LIBRARY MODE NODE_MODE TEST_PASSWORD"; 2]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn ignored_secrets_and_gits_credentials_are_hidden_unless_they_are_named() {
    let world = world_with("");
    world.write(".gitignore", ".env*\n*.key\nsecrets/\nnode_modules/\n");
    let tracked = plant(&world, "project/fixtures/test.pem");
    world.commit();
    let open = plant(&world, "project/.env.example project/node_modules/a/test.key");
    let hidden = plant(
        &world,
        "project/.env project/api/.env.local project/deep/er/tls.key project/secrets/any project/node_modules/.env",
    );
    world.git(&["remote", "add", "origin", "https://me:made-up-token@example.invalid/a.git"]);
    let script = format!(
        "cd; cat {tracked} {open} {hidden}; grep -c made-up-token project/.git/config; git -C project remote -v"
    );

    for flags in [&[][..], &[WRITE], &[WRITE, "--in-place"]] {
        let result = world.run("fake", commands(&[&script]), flags);
        assert_eq!(seen(&result), format!("{tracked} {open}"), "{flags:?}");
        assert_holds(output(&result), "0\norigin\thttps://example.invalid/a.git");
    }
    let named = world.run("fake", commands(&[&script]), &["--add-dir", ".env"]);
    assert_eq!(seen(&named), format!("{tracked} {open} project/.env"));
    let by_model = world.mcp(&[]).call("task_start", json!({"provider": "fake", "prompt": "x", "add_dir": [".env"]}));
    assert_holds(&assert_error(&by_model, "invalid_request"), "Only a person");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn secrets_are_found_in_a_kept_folder_and_in_any_clone_and_certificates_stay() {
    let world = world_with("");
    world.write("~/.gitconfig", "[core]\nexcludesfile = ~/ignored\n[user]\nname = a\nemail = a@example.invalid");
    world.write("~/ignored", "deps\nvendor\n");
    world.write(".gitignore", "secrets/*\n!secrets/.gitkeep\n");
    let kept = plant(&world, "project/secrets/.gitkeep");
    world.commit();
    let hidden = plant(&world, "project/secrets/password project/secrets/db/password project/deps/key.pem");
    world.write("deps/bundle.pem", "-----BEGIN CERTIFICATE----- <bundle>");
    for clone in ["vendor/acme/lib/.git", ".git/modules/a/b/modules/c/d"] {
        world.write(&format!("{clone}/HEAD"), "");
        world.write(&format!("{clone}/config"), "url = https://made-up-token@example.invalid");
    }
    let configs = "vendor/*/*/.git/config .git/modules/*/*/*/*/*/config";
    let script = format!("cat deps/bundle.pem {configs}; echo \"<$(git status -s | wc -l)>\"; cd; cat {kept} {hidden}");

    let result = world.run("fake", commands(&[&script]), &[]);

    assert_eq!(seen(&result), format!("bundle 0 {kept}"));
    assert_eq!(output(&result).matches("https://example.invalid").count(), 2);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_spare_shows_the_project_as_it_is_when_its_task_comes() {
    let world = World::new();
    world.configure("[spares]\nmax = 1\nat_connect = ['fake']\n[providers.fake]\nstart_in = 'task'\nargs = ['--start=[{\"run\": [\"cat\", \"README.md\", \"new\"]}, {\"touch\": \"looked\"}]']");
    world.write(".gitignore", ".env\n");
    let mut mcp = world.mcp(&[]);
    mcp.tools();
    world.wait_for("looked");
    let records = world.path("~/.fake").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let spare = records.into_iter().find(|path| path.extension().is_some_and(|ending| ending == "jsonl")).unwrap();
    std::fs::rename(world.write("draft", "<replaced>"), world.path("README.md")).unwrap();
    plant(&world, "project/new project/.env");

    let result = mcp.call("subagent_fake", json!({"prompt": commands(&["cat README.md new .env"]).to_string()}));

    assert_eq!(seen(&result), "replaced project/new");
    assert!(std::fs::read_to_string(spare).unwrap().contains("session/prompt"));
}

#[test]
fn a_subdirectory_or_a_linked_work_tree_has_the_whole_tree_and_its_history() {
    let world = world_with("");
    plant(&world, "project/web/app project/common/money");
    world.commit();
    world.git(&["worktree", "add", "-q", "../topic", "-b", "topic"]);
    plant(&world, "project/only-in-main");
    let script = "cat ../common/money ~/project/only-in-main; echo \"<$(git log --format=%s | wc -l)>\"";
    for flags in [&[][..], &[WRITE], &[WRITE, "--in-place"]] {
        let result = world.run("fake", commands(&[script]), &[flags, &["--cwd", "~/topic/web"]].concat());
        assert_eq!(seen(&result), "project/common/money 2", "{flags:?}");
    }
}

#[test]
fn a_path_works_as_the_user_spells_it() {
    let world = world_with("");
    plant(&world, "disk/code/app/file");
    std::fs::create_dir(world.path("~/links")).unwrap();
    symlink(world.path("~/disk/code"), world.path("~/code")).unwrap();
    symlink("../code/app", world.path("~/links/current")).unwrap();

    let result =
        world.run("fake", commands(&["cat ~/code/app/file ~/links/current/file"]), &["--cwd", "~/links/current"]);

    assert_eq!(seen(&result), "disk/code/app/file disk/code/app/file");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn an_added_folder_is_readable_without_its_secrets_and_a_follow_up_keeps_it() {
    let world = world_with("");
    let paths = plant(&world, "sibling/code sibling/.env other/code");
    let script = format!("cd; cat {paths}; touch sibling/new");

    let first = world.run("fake", commands(&[&script]), &[WRITE, "--add-dir", "../sibling"]);
    let next = world.run("fake", commands(&[&script]), &["--continue", first["task_id"].as_str().unwrap()]);

    assert_eq!([seen(&first), seen(&next)], ["sibling/code"; 2]);
    assert_holds(output(&first), "Read-only");
    let by_model =
        world.mcp(&[]).call("task_start", json!({"provider": "fake", "prompt": "x", "add_dir": ["~/other"]}));
    assert_error(&by_model, "directory_not_allowed");
    assert_holds(
        &assert_error(&world.run("fake", json!("x"), &["--add-dir", "missing"]), "invalid_request"),
        "missing",
    );
}

#[test]
fn a_task_in_home_sees_what_a_person_would_and_no_hidden_file() {
    let world = world_with("");
    let paths = plant(&world, "notes.txt other/code other/.env .tool/token .zshrc");
    let result = world.run("fake", commands(&[&format!("cat {paths}")]), &["--cwd", "~"]);
    assert_eq!(seen(&result), "notes.txt other/code");
}

#[test]
fn in_its_copy_an_agent_commits_and_adds_packages_and_plants_nothing_in_git() {
    let world = world_with("");
    world.write(".gitignore", "node_modules\n");
    world.commit();
    world.write("node_modules/old/index.js", "<old>");
    let work = "echo '<new>' > node_modules/old/index.js; touch file; git add file; git commit -qm Mine; git config core.fsmonitor trap";
    let look = "cat node_modules/old/index.js; echo \"<$(git log -1 --format=%s)>\"";

    let first = world.run("fake", commands(&[work]), &[WRITE, "--check", look]);
    let next = world.run("fake", commands(&[look]), &["--continue", first["task_id"].as_str().unwrap()]);

    assert_eq!(first["check"]["output"], "<new>\n<Mine>\n");
    assert_eq!(seen(&next), "new Mine");
    assert_eq!(next["changes"]["files"][0]["path"], "file");
    assert_eq!(world.read("node_modules/old/index.js"), "<old>");
    let search = finish(world.program("grep").args(["-rl", "fsmonitor", "../.local/share/errand"]), b"");
    assert_eq!((search.code, &*search.stdout), (1, ""));
}

#[test]
fn in_place_no_git_folder_can_be_changed() {
    let world = world_with("");
    world.git(&["init", "-q", "inner"]);
    let script = "touch new .git/hooks/trap inner/.git/hooks/trap; mv .git moved";
    world.run("fake", commands(&[script]), &[WRITE, "--in-place"]);
    let exists = ["new", ".git/hooks/trap", "inner/.git/hooks/trap", "moved"].map(|path| world.path(path).exists());
    assert_eq!(exists, [true, false, false, false]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn a_writable_folder_inside_a_hidden_one_stays_hidden() {
    let world = World::new();
    world.configure(&format!("[providers.fake]\nwritable_dirs = [{:?}]", world.path("secrets/cache")));
    world.write(".gitignore", "secrets/\n");
    let paths = plant(&world, "project/secrets/key project/secrets/cache/key");

    let result = world.run("fake", commands(&[&format!("cd; cat {paths}; echo '<ran>'")]), &[]);

    assert_eq!(seen(&result), "ran");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn an_agent_cannot_run_a_withheld_program_by_its_whole_path() {
    let version = json!([{"run": ["env", "/usr/bin/git", "--version"]}, {"say": "."}]);
    let run = |toml| world_with(toml).run("fake", version.clone(), &["--access=none"]);

    assert_holds(output(&run("")), "git version");
    assert!(!output(&run("vendor_settings = 'claude'")).contains("git version"));
}
