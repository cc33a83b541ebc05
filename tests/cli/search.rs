//! Finding tasks by their words, through each door.

use crate::http::client::Served;
use crate::support::*;

const STATE: &str = "~/.local/state/errand";

/// Runs a task whose words are only in its answer, and in a prompt that spells them in escapes.
fn answer(world: &World, id: &str, text: &str) {
    let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let result = world.run("fake", format!(r#"[{{"say": "{escaped}"}}]"#).into(), &["--id", id]);
    assert_eq!(result["output"], text, "{result}");
}

/// Runs a task whose words are only in its prompt.
fn ask(world: &World, id: &str, prompt: &str) {
    let script = json!([{"say": "Done."}, {"end": {}}, {"say": prompt}]);
    let result = world.run("fake", script, &["--id", id, "--description", "Untitled"]);
    assert_eq!(result["output"], "Done.", "{result}");
}

#[track_caller]
fn ids(listed: &Value) -> Vec<String> {
    let tasks = listed["tasks"].as_array().unwrap_or_else(|| panic!("refused: {listed}"));
    tasks.iter().map(|task| task["task_id"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn found(world: &World, words: &str) -> Vec<String> {
    ids(&world.json(&["list", &format!("--search={words}")]))
}

#[test]
fn words_are_found_in_any_order_and_case_anywhere_in_a_task() {
    let world = World::new();
    ask(&world, "one", "Find the race condition in the cache layer");
    ask(&world, "two", &format!("{} Überprüfe die Konfiguration", "Lorem ipsum. ".repeat(20_000)));
    answer(&world, "three", "The stack trace shows a cache miss.");
    world.run("demo", "hello".into(), &["--id=four", "--description=Wiring"]);

    for (words, expected) in [
        ("race cache", &["one"][..]),
        ("  CACHE   race ", &["one"]),
        ("cach", &["three", "one"]),
        ("überprüfe", &["two"]),
        ("uberprufe", &["two"]),
        ("u\u{308}berpru\u{308}fe", &["two"]),
        ("miss stack", &["three"]),
        ("demo wiring", &["four"]),
        ("fake race", &["one"]),
        ("race miss", &[]),
        // As in 0.1.0, any part of a description, directory or id.
        ("irin", &["four"]),
        ("hre", &["three"]),
    ] {
        assert_eq!(found(&world, words), expected, "{words}");
    }
    assert_eq!(ids(&world.json(&["list", "--search=cache", "--limit=1", "--before=three"])), ["one"]);
    assert_eq!(ids(&world.json(&["list", "--search=cache", "--provider=demo"])), [""; 0]);
}

#[test]
fn a_search_is_text_and_never_a_query() {
    let world = World::new();
    answer(&world, "fix-7.b", r#"Pass --no-verify to "git push" in src/store/tasks.rs, AND NOT in C++ or *.toml"#);
    answer(&world, "other", "store src tasks cache verify");
    answer(&world, "eastern", "请修复缓存层的race问题。データベースエラーです。캐시를 고쳐줘 แก้ไขข้อผิดพลาด");

    let marked = ["--no-verify", "\"git push\"", "\"git", "src/store/tasks.rs", "AND", "NOT verify", "c++", "*.toml"];
    for words in marked.into_iter().chain(["fix-7.b", "(git) ^push", "git * push", "git: push*"]) {
        assert_eq!(found(&world, words), ["fix-7.b"], "{words}");
    }
    for words in ["缓存", "层", "修复 race", "缓存层的race", "エラー", "캐시", "ผิดพลาด"] {
        assert_eq!(found(&world, words), ["eastern"], "{words}");
    }
    let many: Vec<String> = (0..2000).map(|number| format!("w{number}")).collect();
    for words in ["存缓", "cache OR push", "NEAR(git push)", "text:git", "*", "\"\"", "'", "%", &many.join(" ")] {
        assert_eq!(found(&world, words), [""; 0], "{words}");
    }
}

#[test]
fn a_task_that_was_searched_while_it_ran_is_found_by_its_answer_afterwards() {
    let world = World::new();
    let script = r#"[{"touch": "walrus"}, {"await": "go"}, {"say": "\u0068eron"}]"#;
    let id = world.start("fake", script.into(), &["--description=Untitled"]);
    world.wait_for("walrus");
    ask(&world, "later", "Something else");
    assert_eq!(found(&world, "walrus"), [id.as_str()]);
    assert_eq!(found(&world, "heron"), [""; 0]);

    world.release("go");
    world.errand(&["wait", &id]).ok();
    assert_eq!(found(&world, "heron walrus"), [id]);
}

#[test]
fn a_message_that_steered_a_task_is_found_while_it_runs_and_afterwards() {
    let world = World::new();
    let id = world.start("fake", json!([{"touch": "walrus"}, {"await": "go"}]), &[]);
    world.wait_for("walrus");
    assert_eq!(found(&world, "zebra"), [""; 0]);

    world.errand(&["send", &id, "Also mind the zebra"]).ok();

    assert_eq!(found(&world, "zebra"), [id.as_str()]);
    world.errand(&["cancel", &id]);
    assert_eq!(found(&world, "zebra"), [id]);
}

#[test]
fn commas_separate_words_and_a_name_is_found_by_its_parts() {
    let world = World::new();
    answer(&world, "one", "The tests fail in src/LruCache.ts, at parse_config and readHTTPHeader.");

    let parts = ["cache", "lru cache", "lrucache", "src/LruCache.ts", "config", "http", "header", "read_http"];
    for words in parts.into_iter().chain(["fail,tests", "fail;tests"]) {
        assert_eq!(found(&world, words), ["one"], "{words}");
    }
    assert_eq!(found(&world, "LruCache.ts/src"), [""; 0]);
}

#[test]
fn the_home_directory_is_searched_only_for_a_path() {
    let world = World::new();
    let directory = world.write("~/code/aviary/src/birds/file", "").with_file_name("");
    world.run("fake", json!([{"say": "hello"}]), &["--id=one", "--cwd", directory.to_str().unwrap()]);
    let home = world.path("~/code").parent().unwrap().to_owned();

    for words in ["aviary hello", "viar", "aviary/src", home.join("code").to_str().unwrap()] {
        assert_eq!(found(&world, words), ["one"], "{words}");
    }
    assert_eq!(found(&world, home.file_name().unwrap().to_str().unwrap()), [""; 0]);
}

#[test]
fn every_door_finds_the_same() {
    let world = World::new();
    answer(&world, "one", "A race in the cache");
    answer(&world, "two", "A race in the parser");
    let served = Served::new(&world);

    assert_eq!(ids(&served.get("tasks?search=cache+race")), ["one"]);
    assert_eq!(ids(&served.get("tasks?search=%22cache%00")), ["one"]);
    // A parent searches only its own project.
    let elsewhere = world.write("~/elsewhere/file", "").with_file_name("");
    finish(world.command(&["run", "-p", "fake", "[{\"say\": \"cache race\"}]"]).current_dir(elsewhere), b"").ok();
    assert_eq!(found(&world, "cache race").len(), 2);
    assert_eq!(ids(&world.mcp(&[]).call("task_list", json!({"search": "cache race", "provider": "fake"}))), ["one"]);
}

#[test]
fn a_project_holds_the_tasks_of_its_folders_and_of_no_namesake() {
    let world = World::new();
    for (id, folder) in [("root", "~/project"), ("inner", "~/project/src"), ("beside", "~/project-2")] {
        world.write(&format!("{folder}/file"), "");
        world.run("demo", "hello".into(), &["--id", id, "--cwd", world.path(folder).to_str().unwrap()]);
    }
    assert_eq!(ids(&world.json(&["list", "--project=."])), ["inner", "root"]);
    assert_eq!(ids(&world.json(&["list", "--project=src/", "--search=hello"])), ["inner"]);

    std::fs::remove_dir_all(world.path("~/project-2")).unwrap();
    assert_eq!(ids(&world.json(&["list", "--project", world.path("~/project-2").to_str().unwrap()])), ["beside"]);
    let projects = json!([{"path": world.path("~/project-2"), "exists": false}, {"path": world.repo, "exists": true}]);
    assert_eq!(Served::new(&world).get("projects")["projects"], projects);
}

#[test]
fn tasks_that_0_1_0_stored_are_found() {
    let world = World::new();
    world.write(&format!("{STATE}/errand.db"), include_bytes!("../stored/0.1.0.db"));
    assert_eq!(found(&world, "日本 ŻÓŁĆ"), ["answered"]);
    assert!(found(&world, "heron ou").contains(&"echoed".to_owned()));
}

fn is_in_state(world: &World, word: &str) -> bool {
    let files = walkdir::WalkDir::new(world.path(STATE)).into_iter().flatten();
    let mut contents = files.filter_map(|file| std::fs::read(file.path()).ok());
    contents.any(|bytes| memchr::memmem::find(&bytes, word.as_bytes()).is_some())
}

#[test]
fn gc_leaves_no_title_of_a_conversation_and_no_stale_copy_of_a_row() {
    let world = World::new();
    assert_eq!(world.run("claude_code", json!("ZQXJKVBW"), &["--keep"])["state"], "succeeded");
    world.wait_until_nothing_runs();
    // A row that is deleted like this leaves its bytes, as one does that SQLite moves to another page.
    let other = rusqlite::Connection::open(world.path(&format!("{STATE}/errand.db"))).unwrap();
    let stale = "INSERT INTO plan_windows VALUES ('', 'ZQXJKVBW', 0, 0, 0, ''), ('', 'stays', 0, 0, 0, '');
                 DELETE FROM plan_windows WHERE name != 'stays'";
    other.execute_batch(stale).unwrap();

    other.execute_batch("BEGIN; SELECT * FROM tasks").unwrap();
    assert_holds(&assert_error(&world.json(&["gc", "--older-than=0s"]), "storage_failed"), "another program reads");
    other.execute_batch("COMMIT").unwrap();
    world.errand(&["gc"]).ok();
    assert!(!is_in_state(&world, "ZQXJKVBW"));
}

#[test]
fn gc_leaves_no_word_of_a_task_in_the_database() {
    let world = World::new();
    let is_stored = |word: &str| is_in_state(&world, word);
    // It stays, so the index is not simply emptied.
    let running = world.start("fake", json!([{"touch": "walrus"}, {"await": "go"}]), &[]);
    world.wait_for("walrus");
    // Each search adds a segment to the index, and enough of them are merged.
    for number in 0..8 {
        answer(&world, &format!("old-{number}"), &format!("ZQXJKVBW {}", "filler ".repeat(200 * number)));
        assert_eq!(found(&world, "zqxjkvbw").len(), number + 1);
    }
    // Only the index has it in lower case, and it may store a word without its first letters.
    assert!(is_stored("xjkvbw") && is_stored("XJKVBW"));

    assert_eq!(world.json(&["gc", "--older-than=0s"])["removed"], 8);
    assert!(!is_stored("xjkvbw") && !is_stored("XJKVBW"));
    assert_eq!(found(&world, "zqxjkvbw"), [""; 0]);
    assert_eq!(found(&world, "walrus"), [running]);

    // This index is too large to be rewritten in one step.
    let words: Vec<String> = (0..70_000_u64).map(|number| format!("{:x}", number * 0x9e37_79b9)).collect();
    let script = json!([{"await": "go"}, {"end": {}}, {"say": words.join(" ")}]);
    let large = world.start("fake", script, &[]);
    answer(&world, "new", "ZQXJKVBW");
    assert_eq!(found(&world, "zqxjkvbw"), ["new"]);
    assert_eq!(world.json(&["gc", "--older-than=0s"])["removed"], 1);
    assert!(!is_stored("xjkvbw"));

    // It is now all one segment.
    assert_eq!(found(&world, &words[69_999]), [large.as_str()]);
    world.errand(&["cancel", &large]);
    assert_eq!(world.json(&["gc", "--older-than=0s"])["removed"], 1);
    assert!(std::fs::metadata(world.path(&format!("{STATE}/errand.db"))).unwrap().len() < 400_000);
    world.release("go");
}
