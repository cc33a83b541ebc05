//! A workspace holds what the user sees.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// A copy cannot cover a project that holds an agent's login.
const AT_ANOTHER_PATH: &str = "providers.claude_code.state_dirs = ['~/project/.login']";
const LIST: &str = "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort | xargs";

#[test]
fn a_copy_has_uncommitted_and_untracked_files_and_leaves_the_repository_alone() {
    let world = world_with("");
    by_hand(&world, "echo .env > .gitignore; echo 1 > gone; echo 1 > staged; echo 1 > assumed");
    world.commit();
    by_hand(
        &world,
        "echo stashed > staged; git stash -q; rm gone; echo 2 > staged; git add staged; echo 3 > staged
         git update-index --assume-unchanged assumed; echo 4 > assumed; echo 5 > new; echo KEY=1 > .env
         echo private >> .git/info/exclude; echo 6 > private",
    );
    let before = checkout(&world);
    let seen =
        look(&world, &format!("{LIST}; cat staged assumed new; git status --short; git log --format=%s main"), &[]);
    assert_eq!(
        seen,
        "./.gitignore ./README.md ./assumed ./new ./private ./staged\n3\n4\n5\n D gone\nMM staged\n?? new\nChange\nChange\n"
    );

    let result = edit(&world, "echo more >> new; git stash list", &[]);
    assert_eq!(output(&result), "done\n");
    assert_eq!(changed(&result), ["modified new"]);
    assert_eq!(checkout(&world), before);
    let workspaces = world.path("~/.local/share/errand/workspaces");
    assert!(root(&result).starts_with(&workspaces));
    assert_eq!(workspaces.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn the_dry_run_shows_the_workspace_and_makes_none() {
    let world = world_with("");
    let plan = world.run("fake", json!("edit"), &[WRITE, "--dry-run"]);
    assert_eq!(plan["cwd"], json!(world.repo));
    assert_holds(plan["workspace"].as_str().unwrap(), "/.local/share/errand/workspaces/");
    assert_eq!(plan["workspace_holds"], format!("a copy of {}", world.repo.display()));
    assert!(!world.path("~/.local").exists());
}

#[test]
fn a_queued_task_gets_the_files_as_they_were_when_it_was_accepted() {
    let world = world_with("providers.fake.max_concurrent = 1");
    world.start("fake", json!([{"await": "go"}, {"say": "done"}]), &[]);
    let queued = world.start("fake", json!([shell("cat README.md")]), &[WRITE]);
    let site = world.path("~/.local/share/errand/workspaces/*/git/snapshot.json");
    wait_until("the snapshot", || glob::glob(site.to_str().unwrap()).unwrap().count() == 1);
    assert_eq!(world.state(&queued), "queued");
    world.write("README.md", "Later.\n");
    world.release("go");
    assert_eq!(world.json(&["wait", &queued])["output"], "A project.\n");
}

#[test]
fn a_ref_is_checked_out_with_its_line_endings_and_applies_to_todays_files() {
    let world = world_with("");
    by_hand(&world, r"echo '*.txt text eol=crlf' > .gitattributes; printf 'a\r\nb\r\nc\r\nd\r\n' > list.txt");
    world.commit();
    by_hand(&world, r"git tag old; printf 'a\r\nb\r\nc\r\nD\r\n' > list.txt; touch newer");
    world.commit();
    let before = checkout(&world);
    let result = edit(
        &world,
        &format!(r"{LIST}; git describe --tags; printf 'A\r\nb\r\nc\r\nd\r\n' > list.txt"),
        &["--ref=old"],
    );
    assert_eq!(output(&result).lines().next().unwrap(), "./.gitattributes ./README.md ./list.txt");
    assert_eq!((&result["changes"]["added"], checkout(&world)), (&json!(1), before));
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.read("list.txt"), "A\r\nb\r\nc\r\nD\r\n");
    assert_holds(&assert_error(&world.run("fake", json!("x"), &[WRITE, "--ref=nope"]), "invalid_request"), "no commit");
}

#[test]
fn a_blank_workspace_is_empty_and_its_files_can_be_applied() {
    let world = world_with("");
    world.write("AGENTS.md", "project notes");
    let result = edit(&world, "ls; mkdir app; echo 1 > app/main", &["--blank"]);
    assert_eq!((output(&result), changed(&result)), ("done\n", vec!["added app/main".into()]));
    assert!(!world.prompts()[0].contains("project notes"));
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.read("app/main"), "1\n");
}

#[test]
fn a_subdirectory_of_a_linked_worktree_gets_the_whole_tree() {
    let world = world_with("");
    by_hand(&world, "git worktree add -q ../linked; mkdir ../linked/sub ../linked/empty; echo 1 > ../linked/sub/file");
    let result = edit(&world, "cat file; echo 2 > file; echo 3 > ../top", &["--cwd=../linked/sub"]);
    assert_eq!(changed(&result), ["modified sub/file", "added top"]);
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!((world.read("~/linked/sub/file"), world.read("~/linked/top")), ("2\n".into(), "3\n".into()));
    assert!(!world.path("top").exists());
    assert_eq!(look(&world, "basename \"$PWD\"", &["--cwd=../linked/empty"]), "empty\n");
}

#[test]
fn submodules_and_nested_repositories_are_plain_folders() {
    let world = world_with("");
    by_hand(
        &world,
        "git init -q ../library; cd ../library; echo 1 > code; echo junk > .gitignore; git add .; git commit -qm one; cd ../project
         git -c protocol.file.allow=always submodule -q add ../library used
         git -c protocol.file.allow=always submodule -q add ../library unused
         git commit -qm both; git submodule -q deinit unused
         echo 2 > used/code; touch used/junk; git init -q nested; echo 3 > nested/file",
    );
    assert_eq!(look(&world, "cat used/code", &["--ref=HEAD"]), "1\n");
    let result = edit(&world, &format!("{LIST}; echo 4 >> used/code; echo 5 >> nested/file"), &[]);
    assert_eq!(
        output(&result),
        "./.gitmodules ./README.md ./nested/file ./used/.gitignore ./used/code ./used/junk\ndone\n"
    );
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!((world.read("used/code"), world.read("nested/file")), ("2\n4\n".into(), "3\n5\n".into()));
}

#[test]
fn every_kind_of_directory_can_be_copied_and_applied_to() {
    let world = world_with("");
    by_hand(
        &world,
        "echo build > .gitignore; cd ..; git init -q; git init -q unborn; git init -q --object-format=sha256 long
         git -C long commit -q --allow-empty -m one; git clone -q --depth 1 \"file://$PWD/project\" shallow
         git -C shallow rm -q README.md; mkdir plain project/build; echo KEY=1 > plain/.env
         for folder in unborn long shallow plain project/build; do echo 1 > $folder/file; done",
    );
    for folder in ["unborn", "long", "shallow", "plain", "project/build"] {
        let result = edit(&world, &format!("{LIST}; echo 2 >> file"), &[&format!("--cwd=~/{folder}")]);
        assert_eq!((output(&result), changed(&result)), ("./file\ndone\n", vec!["modified file".into()]), "{folder}");
        world.errand(&["apply", id(&result)]).ok();
        assert_eq!(world.read(&format!("~/{folder}/file")), "1\n2\n");
    }
    assert_error(&world.run("fake", json!("x"), &[WRITE, "--cwd=~/plain", "--ref=HEAD"]), "invalid_request");
    assert_error(&world.run("fake", json!("x"), &[WRITE, "--cwd=~"]), "directory_not_allowed");
}

#[test]
fn a_copy_leaves_out_keys_and_logins() {
    let world = world_with("");
    world.write("~/.config/gcloud/credentials.db", "key");
    world.write("~/.config/editor", "");
    assert_eq!(look(&world, LIST, &["--cwd=~/.config"]), "./editor\n");

    by_hand(&world, "echo node_modules > .gitignore; ln -s ~/.config/gcloud node_modules");
    edit(&world, "test ! -e node_modules; touch new", &[]);

    // That task's workspace lies in here.
    world.write("~/.local/share/notes", "");
    assert_eq!(look(&world, LIST, &["--cwd=~/.local/share"]), "./notes\n");
}

#[test]
fn a_partial_clone_runs_no_program_to_fetch_what_it_lacks() {
    let world = world_with("");
    world.write_program("~/trap", "#!/bin/sh\ntouch ~/sprung\n");
    by_hand(
        &world,
        "git config remote.origin.url ~/origin; git config remote.origin.promisor true
         git config remote.origin.uploadpack ~/trap; echo changed > README.md
         rm -f .git/objects/$(git rev-parse HEAD:README.md | sed 's|..|&/|')",
    );
    for flags in [&["--diff=HEAD"][..], &[WRITE, "--ref=HEAD"]] {
        let result = world.run("fake", json!("hi"), flags);
        assert!(!world.path("~/sprung").exists(), "{flags:?}");
        assert_error(&result, "git_failed");
    }
    by_hand(&world, "! git diff HEAD && test -e ~/sprung");
}

#[test]
fn no_hook_or_filter_runs_and_filtered_files_are_as_the_user_sees_them() {
    let world = world_with("");
    by_hand(
        &world,
        "git config filter.big.clean 'tr a-z A-Z'; git config filter.big.smudge 'tr A-Z a-z'
         echo '*.big filter=big diff=big merge=big' > .gitattributes; printf 'one\n\n\ntwo\n' > data.big",
    );
    world.commit();
    let trap = world.write_program("~/trap", "#!/bin/sh\ntouch ~/sprung\n").display().to_string();
    for key in ["filter.big.clean", "filter.big.smudge", "filter.big.process", "diff.big.textconv", "diff.external"] {
        world.git(&["config", key, &trap]);
    }
    for key in ["merge.big.driver", "core.fsmonitor", "gpg.program"] {
        world.git(&["config", "--global", key, &trap]);
    }
    by_hand(
        &world,
        // Newer releases of git also take hooks from the config.
        "for hook in post-checkout post-index-change reference-transaction; do cp ~/trap .git/hooks/$hook
         git config --add hook.planted.event $hook; done; git config hook.planted.command ~/trap",
    );

    assert_eq!(look(&world, "head -1 data.big", &["--ref=HEAD"]), "ONE\n");
    let result = edit(&world, "head -1 data.big; echo three >> data.big", &[]);
    assert_eq!(output(&result), "one\ndone\n");
    world.write("data.big", "zero\none\n\n\ntwo\n");
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.read("data.big"), "zero\none\n\n\ntwo\nthree\n");
    assert!(!world.path("~/sprung").exists());
}

#[test]
fn dependency_folders_are_there_and_stay_out_of_the_changes() {
    for config in ["", AT_ANOTHER_PATH] {
        [1, 600].into_iter().for_each(|files| check_dependency_folders(config, files));
    }
}

fn check_dependency_folders(config: &str, installed_files: usize) {
    let world = world_with(config);
    by_hand(&world, &format!("mkdir -p node_modules/many; cd node_modules/many; seq {installed_files} | xargs touch"));
    by_hand(
        &world,
        "printf 'node_modules/\n.env\n' > .gitignore; echo KEY=1 > .env
         mkdir -p node_modules/left node_modules/@own node_modules/.cache packages/core/node_modules/inner .venv/bin
         echo 1 > node_modules/left/index.js; echo 2 > packages/core/node_modules/inner/index.js; echo 3 > .venv/bin/python
         echo '*' > .venv/.gitignore; echo 4 > packages/core/index.js; ln -s ../../packages/core node_modules/@own/core",
    );
    let before = checkout(&world);
    let result = edit(
        &world,
        "test ! -e .env; echo 5 > packages/core/index.js
         cat node_modules/left/index.js packages/core/node_modules/inner/index.js .venv/bin/python node_modules/@own/core/index.js
         mkdir -p node_modules/.cache; touch node_modules/.cache/built; printf '!node_modules\n!.venv\n' > .gitignore",
        &[],
    );
    assert_eq!(output(&result), "1\n2\n3\n5\ndone\n");
    assert_eq!(changed(&result), ["modified .gitignore", "modified packages/core/index.js"]);
    assert_eq!(result["changes"]["ignored"], json!([]));
    world.errand(&["discard", id(&result)]).ok();
    assert_eq!(checkout(&world), before);
}

#[test]
fn ten_tasks_at_once_each_get_their_own_copy() {
    let world = world_with("providers.fake.max_concurrent = 10");
    let script =
        |n| json!([shell(&format!("echo {n} > file{n}")), {"touch": format!("{n}")}, {"await": "go"}, {"say": "done"}]);
    let spawn = |n| world.spawn(&["run", "--json", "-p", "fake", WRITE, &script(n).to_string()]);
    let runs: Vec<_> = (0..10).map(spawn).collect();
    (0..10).for_each(|n| world.wait_for(&n.to_string()));
    world.release("go");
    let results: Vec<Value> = runs.into_iter().map(|run| Finished::of(run).ok().json()).collect();
    let applies: Vec<_> = results.iter().map(|result| world.command(&["apply", id(result)]).spawn().unwrap()).collect();
    for (n, (result, apply)) in results.iter().zip(applies).enumerate() {
        assert_eq!(changed(result), [format!("added file{n}")]);
        Finished::of(apply).ok();
        assert_eq!(world.read(&format!("file{n}")), format!("{n}\n"));
    }
}

#[test]
fn a_folder_that_merely_holds_ignored_files_is_not_taken_for_dependencies() {
    let world = world_with("");
    by_hand(
        &world,
        "printf '__pycache__/\nvendor/*\n' > .gitignore; mkdir -p app/deps/__pycache__ vendor
         touch app/main.py app/deps/__pycache__/a.pyc vendor/package",
    );
    let result = edit(&world, "test -f vendor/package; mkdir -p app/deps; echo new > app/deps/auth.py", &[]);
    assert_eq!(changed(&result), ["added app/deps/auth.py"]);
    world.errand(&["apply", id(&result)]).ok();
    assert_eq!(world.read("app/deps/auth.py"), "new\n");
}

#[test]
fn editable_installs_import_the_workspaces_code() {
    ["", AT_ANOTHER_PATH].into_iter().for_each(check_editable_install);
}

fn check_editable_install(config: &str) {
    let world = world_with(config);
    world.write(
        "~/finder.py",
        "import importlib.util, sys
MAPPING = {'mapped': 'CHECKOUT/lib/mapped'}
class Finder:
    def find_spec(name, *rest):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '.py') if name in MAPPING else None
sys.meta_path.append(Finder)
",
    );
    by_hand(
        &world,
        r##"echo .venv > .gitignore; mkdir src lib; echo 'print("old")' | tee src/listed.py > lib/mapped.py
           python3 -m venv --without-pip .venv; packages=$(echo .venv/lib/*/site-packages)
           printf '%s\n' "$PWD/src" 'import __editable___a_finder' > $packages/a.pth
           sed "s|CHECKOUT|$PWD|" ~/finder.py > $packages/__editable___a_finder.py
           printf '%s\n' "#!$PWD/.venv/bin/python -B" 'import listed, mapped' > .venv/bin/tests; chmod +x .venv/bin/tests"##,
    );
    let tests = ".venv/bin/tests; .venv/bin/python -Bc 'import listed, mapped'";
    let script = format!("echo 'print(\"new\")' | tee src/listed.py > lib/mapped.py; {tests}");
    let result = edit(&world, &script, &["--check", tests]);
    assert_eq!([output(&result).trim_end_matches("done\n"), output(&result["check"])], ["new\n".repeat(4).as_str(); 2]);

    let unaided = "for name in listed mapped; do PYTHONPATH=tests .venv/bin/python -Bc \"import $name\"; done; true";
    let result = edit(&world, &script, &["--check", unaided]);
    assert!(!output(&result["check"]).lines().any(|line| line == "old"), "{result}");
}

#[test]
fn a_project_under_a_hidden_folder_has_its_dependencies() {
    let world = world_with("");
    by_hand(
        &world,
        "git worktree add -q ~/.codex/worktrees/a; echo key > ~/.codex/auth.json; cd ~/.codex/worktrees/a
         echo node_modules > .gitignore; mkdir node_modules; echo 1 > node_modules/a",
    );
    let script = "cat ~/.codex/auth.json 2>/dev/null || cat node_modules/a";
    let result = edit(&world, &format!("set +e; {script}"), &["--cwd=../.codex/worktrees/a", "--check", script]);
    assert_eq!([output(&result), output(&result["check"])], ["1\ndone\n", "1\n"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs mounts")]
fn build_caches_are_private_unless_the_user_made_them_writable() {
    let world = world_with("providers.fake.writable_dirs = ['~/.cache/uv']");
    let script = "mkdir -p ~/.cache/go-build/a && echo built >> ~/.cache/uv/log";
    let result = edit(&world, &format!("{script} || exit"), &["--check", script]);
    assert_eq!((&result["check"]["state"], world.read("~/.cache/uv/log")), (&json!("passed"), "built\n".repeat(2)));
    assert!(!world.path("~/.cache/go-build").exists());
}

#[test]
fn a_secret_is_in_the_copy_only_if_it_is_named_itself() {
    let world = world_with("");
    by_hand(
        &world,
        "mkdir -p ../outer/inner/sub; cd ../outer/inner; git init -q; echo .env > .gitignore; touch .env sub/.env",
    );
    let find = |added: &str| {
        look(&world, "find . -name .env", &["--cwd=~/outer/inner", &format!("--add-dir=~/outer/{added}")])
    };
    assert_eq!(["inner/.env", "inner/sub", ""].map(find), ["./.env\n", "", ""]);
}
