//! `errand doctor --self-test`.

use crate::support::*;

const SELF_TEST: [&str; 2] = ["doctor", "--self-test"];

fn outcomes(report: &Value) -> Vec<&str> {
    report["claims"].as_array().unwrap().iter().map(|claim| claim["outcome"].as_str().unwrap()).collect()
}

fn files(world: &World) -> Vec<std::path::PathBuf> {
    let entries = [world.home.clone(), world.temporary()].into_iter().flat_map(walkdir::WalkDir::new);
    entries.map(|entry| entry.unwrap().into_path()).collect()
}

#[track_caller]
fn assert_proved(report: &Value) {
    assert_eq!((&report["passed"], outcomes(report)), (&json!(true), vec!["held"; 4]), "{report}");
    for claim in report["claims"].as_array().unwrap() {
        let attempts = claim["attempts"].as_array().unwrap();
        assert!(attempts.len() > 1 && attempts.iter().all(|attempt| attempt["without_sandbox"] == true), "{claim}");
        assert!(attempts.iter().all(|attempt| attempt["in_sandbox"] == (claim["claim"] == "runs")), "{claim}");
    }
}

#[test]
fn each_limit_is_proved_against_a_control_and_nothing_is_left() {
    let world = World::new();
    let before = files(&world);

    // The user's own store, which a task would make.
    let mut command = world.command(&SELF_TEST);
    command.arg("--json").env("ERRAND_STATE_DIR", world.path("~/state")).env("XDG_DATA_HOME", world.path("~/data"));
    assert_proved(&finish(&mut command, b"").ok().json());

    assert_eq!(files(&world), before);
    assert!(world.records().is_empty());
}

#[test]
fn it_prints_a_line_for_each_limit() {
    let world = World::new();

    let [plain, verbose] = [&[][..], &["-v"]].map(|flags| world.errand(&[&SELF_TEST, flags].concat()).ok().stdout);

    let lines = "✓ A command runs, and reads and writes its project\n✓ It cannot write outside\n\
                 ✓ It cannot read a secret\n✓ It has no network\n";
    assert_eq!(plain.split_once('\n').unwrap().1, lines);
    assert_holds(&verbose, "  ✓ it could not read an SSH key\n");
}

#[test]
fn in_an_external_sandbox_every_attempt_succeeds_and_it_says_so() {
    let world = World::new();
    world.configure("sandbox = 'external'");

    let ran = world.errand(&SELF_TEST);
    let report = world.json(&SELF_TEST);

    assert_eq!((ran.code, outcomes(&report)), (1, vec!["held", "broken", "broken", "broken"]));
    assert_holds(&ran.stdout, "✗ It cannot read a secret\n  ✗ it could read an SSH key\n");
    let mut attempts =
        report["claims"].as_array().unwrap().iter().flat_map(|claim| claim["attempts"].as_array().unwrap());
    assert!(attempts.all(|attempt| attempt["in_sandbox"] == true), "{report}");
}

#[cfg(target_os = "linux")]
mod on_linux {
    use super::*;

    /// The limit holds only in the namespace that this makes.
    const WITHOUT_NAMESPACES: &str =
        "echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --ambient-caps=-all --inh-caps=-all \"$@\"";

    fn without_namespaces(world: &World) -> std::process::Command {
        let mut command = world.program("unshare");
        command.args(["--map-current-user", "--keep-caps", "sh", "-c", WITHOUT_NAMESPACES, "sh", ERRAND]);
        command.args(SELF_TEST).arg("--json");
        command
    }

    #[test]
    fn it_passes_without_namespaces() {
        let world = World::new();
        let before = files(&world);

        let report = finish(&mut without_namespaces(&world), b"").ok().json();

        assert_holds(report["sandbox"].as_str().unwrap(), "Landlock");
        assert_proved(&report);
        assert_eq!(files(&world), before);
    }

    #[test]
    fn where_no_command_runs_it_fails_with_the_cause_and_claims_no_limit() {
        let world = World::new();
        // Without namespaces, commands start in the first bash on PATH.
        world.write_program("~/bin/bash", "#!/bin/sh\necho 'a broken shell'\n");
        let search_path = format!("{}:/usr/bin:/bin", world.path("~/bin").display());

        let ran = finish(without_namespaces(&world).env("PATH", search_path), b"");

        assert_eq!((ran.code, outcomes(&ran.json())), (1, vec!["broken", "unproven", "unproven", "unproven"]));
        assert_holds(&assert_error(&ran.json(), "unsupported"), "a broken shell");
    }
}
