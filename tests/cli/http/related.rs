//! What a task follows and retries.

use super::client::Served;
use crate::support::*;

#[test]
fn turns_forks_replays_and_retries_name_their_source() {
    let world = World::new();
    let can = json!({"agentCapabilities": {"loadSession": true, "sessionCapabilities": {"fork": {}}}});
    world.configure(&format!("[providers.fake]\n{}", fake_options(&[("hello", can)])));
    let served = Served::new(&world);
    let run = |id: &str, flags: &[&str]| {
        let result = world.run("fake", json!("Hello"), &[&["--id", id], flags].concat());
        assert_eq!(result["state"], "succeeded", "{result}");
    };
    run("first", &["--keep"]);
    run("second", &["--continue", "first"]);
    run("branch", &["--fork", "second"]);
    run("third", &["--continue", "first"]);
    run("once", &[]);
    run("replay", &["--continue", "onc"]);
    let again = served.post("tasks/once/retry", Value::Null).json()["task_id"].clone();
    world.errand(&["wait", again.as_str().unwrap()]).ok();

    let family = |id: &str| -> Value {
        let related = served.get(&format!("tasks/{id}/related"));
        let tasks = related["tasks"].as_array().unwrap().iter();
        tasks.map(|task| json!([task["task_id"], task["follows"], task["retry_of"]])).collect()
    };
    assert_eq!(
        family("third"),
        json!([
            ["first", null, null],
            ["second", "first", null],
            ["branch", "second", null],
            ["third", "second", null]
        ])
    );
    assert_eq!(family("replay"), json!([["once", null, null], ["replay", "once", null], [again, null, "once"]]));

    world.errand(&["gc", "--older-than", "0s"]).ok();
    assert_eq!(served.get("tasks"), json!({"tasks": []}));
}
