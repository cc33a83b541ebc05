//! A git that is too old, and a project that git takes for somebody else's.

use crate::sandbox::{commands, output, world_with};
use crate::support::*;

/// Puts a `git` first on PATH that runs this shell line and then the real one.
fn path_with_git_after(world: &World, line: &str) -> String {
    let real = which::which("git").unwrap();
    let program = world.write_program("~/tools/bin/git", &format!("#!/bin/sh\n{line}\nexec {real:?} \"$@\"\n"));
    format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap())
}

fn errand_with(world: &World, variables: &[(&str, &str)], arguments: &[&str]) -> Finished {
    finish(world.command(arguments).arg("--json").envs(variables.iter().copied()), b"")
}

#[test]
fn a_git_that_ignores_errands_settings_is_refused_and_runs_nothing_of_the_repository() {
    let world = world_with("");
    world.write(".gitattributes", "* filter=trap\n");
    world.write(".gitignore", ".env\n");
    world.commit();
    world.write(".env", "TOKEN=made-up\n");
    world.write("README.md", "Changed.\n");
    let trap = world.write_program("~/trap", "#!/bin/sh\ntouch \"$HOME/ran\"\nexit 1\n");
    for key in ["core.fsmonitor", "filter.trap.clean"] {
        world.git(&["config", key, trap.to_str().unwrap()]);
    }
    let path = path_with_git_after(&world, "unset GIT_CONFIG_COUNT");
    let errand = |arguments: &[&str]| errand_with(&world, &[("PATH", &path)], arguments).json();

    for flag in ["--diff=HEAD", "--access=write"] {
        let refusal = errand(&["run", "-p", "fake", flag, "Look"]);
        assert_holds(&assert_error(&refusal, "unsupported_version"), "git 2.31 or later");
    }
    assert_holds(&assert_error(&errand(&["doctor"])["git"], "unsupported_version"), "tools/bin/git");
    let reading = errand(&["run", "-p", "fake", &commands(&["cat README.md; grep -s made-up .env"]).to_string()]);
    assert_eq!(output(&reading), "Changed.");
    assert!(!world.path("~/ran").exists());
    assert_holds(world.json(&["doctor"])["git"]["found"].as_str().unwrap(), "git 2.");
}

/// Returns the PATH to use. Only root can give files away, so for other users git is told to pretend.
fn give_project_away(world: &World) -> String {
    if !rustix::process::geteuid().is_root() {
        return path_with_git_after(world, "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1");
    }
    finish(world.program("chown").args(["-R", "4321:4321", "."]), b"").ok();
    std::env::var("PATH").unwrap()
}

#[test]
fn a_project_of_another_owner_works_if_the_environment_calls_it_safe() {
    let world = world_with("");
    world.write("README.md", "Changed.\n");
    let path = give_project_away(&world);
    let project = world.repo.to_str().unwrap();
    let file = world.write("~/ci/gitconfig", format!("[safe]\ndirectory = {project}\n[http]\nextraHeader = TOKEN\n"));
    let listed = format!("'http.extraHeader'='TOKEN' 'safe.directory'='{project}'");
    let numbered = [
        ("GIT_CONFIG_COUNT", "2"),
        ("GIT_CONFIG_KEY_0", "http.extraHeader"),
        ("GIT_CONFIG_VALUE_0", "TOKEN"),
        ("GIT_CONFIG_KEY_1", "safe.directory"),
        ("GIT_CONFIG_VALUE_1", project),
    ];
    let unsafe_run = errand_with(&world, &[("PATH", &path)], &["run", "-p", "fake", "--diff=HEAD", "Look"]).json();
    assert_holds(&assert_error(&unsafe_run, "git_failed"), "dubious ownership");
    let asks_git = commands(&["git log 2>&1"]).to_string();
    let unsafe_command = errand_with(&world, &[("PATH", &path)], &["run", "-p", "fake", &asks_git]).json();
    assert_holds(output(&unsafe_command), "dubious ownership");

    for (name, variables) in [
        ("numbered", &numbered[..]),
        ("listed", &[("GIT_CONFIG_PARAMETERS", listed.as_str())]),
        ("global", &[("GIT_CONFIG_GLOBAL", file.to_str().unwrap())]),
        ("system", &[("GIT_CONFIG_SYSTEM", file.to_str().unwrap())]),
    ] {
        let variables = [variables, &[("PATH", &path)]].concat();
        let errand = |arguments: &[&str]| errand_with(&world, &variables, arguments);
        let agents_own = json!({"run": ["git", "-C", project, "log", "--format=%s"]});
        let command =
            json!({"run": ["bash", "-c", "git log --format=%s; git config http.extraHeader; env | grep TOKEN"]});
        let script = json!([agents_own, command]).to_string();
        let review = errand(&["run", "-p", "fake", "--diff=HEAD", &script]).json();
        assert_eq!(output(&review), "Change\nChange", "{name}");

        let work = commands(&[&format!("touch {name}")]).to_string();
        errand(&["run", "-p", "fake", "--access=write", "--id", name, "--check", "git status", &work]).ok();
        errand(&["apply", name]).ok();
        assert!(world.path(name).exists());
    }
}
