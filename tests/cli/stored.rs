//! The databases that releases have written, in `tests/stored`, and one from a release to come.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;

use crate::support::*;

const DATABASE: &str = "~/.local/state/errand/errand.db";

fn stored() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")).unwrap();
    let files = entries.map(|entry| entry.unwrap().path());
    let databases: Vec<_> = files.filter(|file| file.extension().is_some_and(|ending| ending == "db")).collect();
    let own = concat!(env!("CARGO_PKG_VERSION"), ".db");
    assert!(databases.iter().any(|file| file.ends_with(own)), "there is no {own}: run tests/stored/make");
    databases
}

/// A world that has this database, and a copy of it that errand leaves alone.
fn world_with(database: &Path) -> (World, Connection) {
    let (world, bytes) = (World::new(), std::fs::read(database).unwrap());
    world.write(DATABASE, &bytes);
    let written = Connection::open(world.write("~/written.db", bytes)).unwrap();
    (world, written)
}

/// Each row as an object.
fn rows(database: &Connection, sql: &str, parameters: impl rusqlite::Params) -> Vec<Value> {
    let mut statement = database.prepare(sql).unwrap();
    let names: Vec<String> = statement.column_names().map(String::from).collect();
    let to_json = |value: ValueRef| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => json!(number),
        ValueRef::Real(number) => json!(number),
        ValueRef::Text(text) | ValueRef::Blob(text) => json!(str::from_utf8(text).unwrap()),
    };
    let read = |row: &rusqlite::Row| {
        Ok(names.iter().map(|name| (name.clone(), to_json(row.get_ref_unwrap(name.as_str())))).collect())
    };
    statement.query_map(parameters, read).unwrap().map(Result::unwrap).collect()
}

/// Every field of `part` is in `whole`, at any depth. A later version may show more.
#[track_caller]
fn assert_within(part: &Value, whole: &Value) {
    match part {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_within(value, &whole[name])),
        Value::Array(items) => {
            assert_eq!(Some(items.len()), whole.as_array().map(Vec::len), "{part} against {whole}");
            items.iter().enumerate().for_each(|(at, item)| assert_within(item, &whole[at]));
        }
        _ => assert_eq!(part, whole),
    }
}

fn parsed(text: &Value) -> Value {
    text.as_str().map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
}

#[test]
fn a_stored_database_ends_up_with_the_schema_of_a_new_one() {
    let schema = |world: &World| {
        world.errand(&["list"]).ok();
        let database = Connection::open(world.path(DATABASE)).unwrap();
        assert_eq!(rows(&database, "PRAGMA integrity_check", []), [json!({"integrity_check": "ok"})]);
        ["SELECT name, sql FROM sqlite_schema ORDER BY name", "PRAGMA user_version"].map(|sql| rows(&database, sql, []))
    };
    let fresh = schema(&World::new());
    for database in stored() {
        let advice = "append a migration; or, if that version is not released, run tests/stored/make";
        assert!(schema(&world_with(&database).0) == fresh, "{} differs: {advice}", database.display());
    }
}

#[test]
fn every_stored_task_is_shown_whole() {
    for database in stored() {
        let (world, written) = world_with(&database);
        let tasks = rows(&written, "SELECT * FROM tasks ORDER BY seq DESC", []);
        let listed = "SELECT id AS task_id, provider, description, parent, access, cwd FROM tasks ORDER BY seq DESC";
        assert_within(&rows(&written, listed, []).into(), &world.json(&["list", "--limit=100"])["tasks"]);
        tasks.iter().for_each(|task| check_task(&world, &written, task));
        assert_eq!(world.errand(&["wait", "answered"]).ok().stdout, "Żółć, 日本語 and 🪶.\n");
    }
}

fn check_task(world: &World, written: &Connection, task: &Value) {
    let (id, seq) = (task["id"].as_str().unwrap(), task["seq"].as_i64().unwrap());
    let shown = world.json(&["show", id]);
    let text = |part: &str| {
        let found = rows(written, "SELECT body FROM texts WHERE task = ? AND part = ?", (seq, part));
        found.first().map_or(Value::Null, |row| row["body"].clone())
    };
    let events = rows(written, "SELECT cursor, kind, text FROM events WHERE task = ? ORDER BY cursor", [seq]);
    let log = world.errand(&["logs", "--json", id]).stdout;
    let logged = log.lines().take(events.len()).map(|line| parsed(&line.into())).collect();
    assert_within(&events.into(), &logged);
    if task["finished_at"].is_null() {
        return assert_eq!(shown["state"], "orphaned", "{shown}");
    }
    let known = json!({"state": task["state"], "group_id": task["group_id"], "conversation_id": task["conversation"]});
    assert_within(&known, &shown);
    // The commands in a hint gain the task's id.
    let error = shown["error"].to_string().replace(&format!(" {id}`"), "`");
    assert_within(&parsed(&task["outcome"])["error"], &parsed(&error.into()));
    assert_within(&parsed(&text("check")), &shown["check"]);
    assert_eq!(shown["output"], text("answer").as_str().unwrap_or_default());
    if let Some(diff) = text("diff").as_str() {
        assert_within(&parsed(&text("changes"))["files"], &shown["changes"]["files"]);
        assert_eq!(shown["changes"]["decision"], task["decision"]);
        assert_eq!(world.errand(&["diff", id]).ok().stdout, diff);
    }
}

#[test]
fn the_stored_ledger_conversations_and_requests_are_usable() {
    for database in stored() {
        let (world, written) = world_with(&database);
        let sums = "SELECT sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, \
                    sum(nano_credits) / 1e9 AS credits, sum(micro_usd) / 1e6 AS usd FROM ledger";
        assert_within(&rows(&written, sums, [])[0], &world.json(&["usage", "--since=2000-01-01"])["total"]);

        let kept = "SELECT id AS conversation_id, provider, title FROM conversations ORDER BY id";
        let mut conversations = world.json(&["conversations"])["conversations"].as_array().unwrap().clone();
        conversations.sort_by_key(|conversation| conversation["conversation_id"].to_string());
        assert_within(&rows(&written, kept, []).into(), &conversations.into());

        world.configure("routes.either.providers = ['fake']");
        let again = world.json(&["retry", "echoed"]);
        assert_holds(again["output"].as_str().unwrap_or_else(|| panic!("{again}")), "Où est le héron ?");
    }
}

#[test]
fn a_database_from_a_newer_version_is_refused_untouched() {
    for leaves_log in [false, true] {
        let (world, _) = world_with(&stored()[0]);
        let newer = Connection::open(world.path(DATABASE)).unwrap();
        newer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leaves_log).unwrap();
        newer.execute_batch("CREATE TABLE later (x); PRAGMA user_version = 1000").unwrap();
        drop(newer);
        // Every reader rewrites the log's index, which holds no data.
        let files = || -> BTreeMap<_, _> {
            let read = |ending| (ending, std::fs::read(world.path(&format!("{DATABASE}{ending}"))).ok());
            let mut files: BTreeMap<_, _> = ["", "-wal", "-shm", "-journal"].map(read).into();
            files.get_mut("-shm").unwrap().iter_mut().for_each(Vec::clear);
            files
        };
        let before = files();
        assert_eq!(before["-wal"].is_some(), leaves_log);

        for command in ["run -p demo Hello", "list", "gc", "doctor", "usage", "serve --port=0"] {
            let refusal = world.json(&command.split(' ').collect::<Vec<_>>());
            assert_holds(&assert_error(&refusal, "storage_failed"), "newer errand");
        }
        assert_error(&world.mcp(&[]).call("task_list", json!({})), "storage_failed");

        assert!(files() == before, "the files changed; a log was there: {leaves_log}");
    }
}

#[test]
fn an_old_id_still_joins_its_task() {
    for database in stored() {
        let (world, _) = world_with(&database);
        world.configure("routes.either.providers = ['fake']");
        let run = |prompt| world.json(&["run", "-p", "either", "--id", "echoed", "--cwd", "/usr", prompt]);

        assert_eq!(run("Où est le héron ?")["output"], world.json(&["show", "echoed"])["output"]);
        assert_error(&run("Another task"), "id_conflict");
        assert!(world.records().is_empty(), "an agent was started");
    }
}

fn released_homes() -> impl Iterator<Item = World> {
    stored().into_iter().map(|database| released_home(database.file_stem().unwrap().to_str().unwrap()))
}

/// A world with the home that this version left, as `tests/stored/make-home` has packed it.
fn released_home(version: &str) -> World {
    const PACKED_AT: &str = "/tmp/errand-stored-home";
    let world = World::new();
    let home = world.home.to_str().unwrap();
    std::fs::remove_dir_all(&world.repo).unwrap();
    let archive = format!("{}/tests/stored/{version}.tar.gz", env!("CARGO_MANIFEST_DIR"));
    finish(world.program("tar").current_dir(home).args(["-xzf", &archive, "--no-same-owner"]), b"").ok();

    for entry in walkdir::WalkDir::new(home).into_iter().map(Result::unwrap) {
        if let Ok(text) = std::fs::read_to_string(entry.path())
            && text.contains(PACKED_AT)
        {
            std::fs::write(entry.path(), text.replace(PACKED_AT, home)).unwrap();
        }
    }
    let database = Connection::open(world.path(DATABASE)).unwrap();
    let columns = "SELECT tables.name AS 'table', columns.name, columns.type \
                   FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns \
                   WHERE tables.type = 'table' AND columns.type IN ('TEXT', 'BLOB')";
    for column in rows(&database, columns, []) {
        let [table, name, kind] = ["table", "name", "type"].map(|field| column[field].as_str().unwrap());
        let sql = format!("UPDATE {table} SET {name} = CAST(replace({name}, ?, ?) AS {kind})");
        database.execute(&sql, [PACKED_AT, home]).unwrap();
    }

    let keeps = json!({"agentCapabilities": {"loadSession": true, "sessionCapabilities": {"fork": {}}}});
    world.configure(&format!("[providers.fake]\nmax_access = 'write'\n{}", fake_options(&[("hello", keeps)])));
    world
}

#[test]
fn a_released_workspace_is_shown_and_applied() {
    for world in released_homes() {
        assert_holds(&world.errand(&["diff", "unapplied"]).ok().stdout, "+one");
        world.errand(&["gc", "--older-than", "0s"]).ok();

        world.errand(&["apply", "unapplied"]).ok();

        assert_eq!([world.read("one.txt"), world.read("draft.txt")], ["one\n", "Not committed.\nmore\n"]);
    }
}

#[test]
fn a_released_store_on_a_shared_disk_stays_with_the_first_machine_that_opens_it() {
    let world = released_home("0.1.0");
    let ids = || world.json(&["list"])["tasks"].as_array().unwrap().len();
    let released = ids();
    assert!(released > 0);
    // As on a file server, whose own disk is local.
    let hosts = world.path("~/.local/state/errand/by-host");
    std::fs::create_dir(&hosts).unwrap();

    assert_eq!(world.run("demo", json!("Hello"), &[])["state"], "succeeded");
    assert_eq!(ids(), released + 1);

    std::fs::remove_file(hosts.join("first")).unwrap();
    std::os::unix::fs::symlink("another", hosts.join("first")).unwrap();
    assert_eq!(ids(), 0);
}

#[test]
fn a_released_conversation_goes_on_in_its_thread_and_its_workspace() {
    for world in released_homes() {
        let append =
            |line: &str| json!([{"run": ["sh", "-c", format!("cd {{dir}} && echo {line} >> turns.txt && echo done")]}]);

        let next = world.run("fake", append("second"), &["--continue", "kept", "--id", "next"]);
        assert_eq!(next["conversation_id"], world.json(&["show", "kept"])["conversation_id"], "{next}");
        assert!(world.record().iter().any(|message| message["method"] == "session/load"));
        assert_holds(&world.errand(&["history", "next"]).ok().stdout, "echo first");
        let fork = world.run("fake", append("other"), &["--fork", "next", "--id", "fork"]);
        assert_holds(&world.errand(&["diff", "fork"]).ok().stdout, "+first\n+second\n+other\n");
        assert_ne!(fork["changes"]["workspace"], next["changes"]["workspace"]);

        // The old turn and the new one are known to share a workspace.
        assert_holds(&assert_error(&world.json(&["discard", "kept"]), "invalid_request"), "follow-up next");
        world.errand(&["apply", "next"]).ok();
        assert_eq!(world.read("turns.txt"), "first\nsecond\n");
    }
}

#[test]
fn a_released_door_that_still_runs_cannot_add_a_conversation_that_nothing_can_read() {
    let world = released_home("0.1.0");
    let old_door = Connection::open(world.path(DATABASE)).unwrap();
    let beginning = rows(&old_door, "SELECT beginning FROM conversations", [])[0]["beginning"].take();
    let listed = world.errand(&["conversations", "--json"]).ok().json();

    let sql = "INSERT INTO conversations (id, provider, account, title, updated_at, beginning) \
               VALUES ('c-late', 'fake', '', '', 0, ?)";
    let refusal = old_door.execute(sql, [beginning.as_str()]).unwrap_err();

    assert_holds(&refusal.to_string(), "must be restarted");
    assert_eq!(world.json(&["conversations"]), listed);
}
