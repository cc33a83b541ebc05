//! What commands reach, against servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use crate::sandbox::{commands, output, world_with};
use crate::support::*;

/// Answers every request with `served`, and tells of its first line.
fn serve() -> (u16, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head.first().cloned().unwrap_or_default());
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nserved\n");
        }
    });
    (port, requests)
}

/// Sends a request to `host/port`, and prints the last line of the answer.
fn get(server: &str, target: &str) -> String {
    format!(
        "(exec 3<>/dev/tcp/{server} && printf 'GET {target} HTTP/1.0\\r\\n\\r\\n' >&3 && tail -n1 <&3) 2>/dev/null || echo closed"
    )
}

fn get_through_proxy(url: &str) -> String {
    get("$(echo ${HTTP_PROXY#http://} | tr : /)", url)
}

/// A world whose user is behind a proxy, which plays every host.
fn behind_proxy(world: &World, port: u16, script: &[&str], flags: &[&str]) -> Value {
    let mut command = world.command(&["run", "--json", "-p", "fake", "-"]);
    command.args(flags).env("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
    finish(&mut command, commands(script).to_string().as_bytes()).json()
}

#[test]
fn by_default_commands_reach_nothing_and_the_result_names_the_host_that_they_wanted() {
    let world = world_with("");
    let (port, requests) = serve();
    let script = [get(&format!("127.0.0.1/{port}"), "/"), get("docs.example.org/80", "/")];

    let result = world.run("fake", commands(&[&script[0], &script[1]]), &[]);

    assert_eq!(output(&result), "closed\nclosed");
    assert_holds(result["denied"][0]["detail"].as_str().unwrap(), "--network docs.example.org");
    assert!(requests.try_recv().is_err());
    assert_holds(&world.prompts()[0], "no network");
}

#[test]
fn a_named_port_of_the_machine_is_forwarded_to_commands_and_the_check_and_no_other() {
    let world = world_with("");
    let (named, _requests) = serve();
    let (other, _other_requests) = serve();
    let script = [get(&format!("127.0.0.1/{named}"), "/"), get(&format!("127.0.0.1/{other}"), "/")].join("; ");
    let check = format!("bash -c {}", shlex::try_quote(&script).unwrap());

    let result = world.run(
        "fake",
        commands(&[&script]),
        &["--network", &format!("localhost:{named}"), "--access=write", "--check", &check],
    );

    assert_eq!([output(&result), result["check"]["output"].as_str().unwrap().trim()], ["served\nclosed"; 2]);
}

#[test]
fn a_granted_host_is_reached_through_the_users_own_proxy_and_another_is_refused() {
    let world = world_with("");
    let (port, requests) = serve();
    let script = ["http://docs.example.org/a", "http://other.example.org/b"].map(get_through_proxy);

    let result = behind_proxy(&world, port, &[&script[0], &script[1]], &["--network", "docs.example.org"]);

    assert!(output(&result).starts_with("served\n"), "{result}");
    assert_eq!(requests.try_iter().map(|line| line.contains("docs.example.org/a")).collect::<Vec<_>>(), [true]);
    assert_holds(result["denied"][0]["detail"].as_str().unwrap(), "--network other.example.org");
}

#[test]
fn a_person_is_asked_about_a_host_and_the_answer_is_honoured() {
    let world = world_with("");
    let (port, _requests) = serve();
    let script = get_through_proxy("http://docs.example.org/a");
    let started = behind_proxy(&world, port, &[&script, &script], &["--approvals", "ask", "--background"]);
    let id = started["task_id"].as_str().unwrap();

    let request = world.end_or_request(id)["pending"][0].clone();
    assert_holds(request["detail"].as_str().unwrap(), "docs.example.org");
    world.errand(&["approve", id, request["request_id"].as_str().unwrap()]).ok();

    assert_eq!(output(&world.json(&["wait", id])), "served\nserved");
}

#[test]
fn a_parent_gets_only_the_network_that_the_config_allows() {
    let world = world_with("network = ['packages']");
    let mut mcp = world.mcp(&[]);
    let start = |network: &str| json!({"provider": "fake", "prompt": "x", "network": [network]});
    assert!(mcp.call("task_start", start("packages"))["task_id"].is_string());
    assert_holds(&assert_error(&mcp.call("task_start", start("all")), "access_not_allowed"), "providers.fake.network");

    let persons = world.run("fake", json!("first"), &["--network", "all"]);
    let next = mcp.call("task_start", json!({"prompt": "second", "continue_from": persons["task_id"]}));
    world.errand(&["wait", next["task_id"].as_str().unwrap()]).ok();
    let prompt = world.prompts().into_iter().find(|prompt| prompt.ends_with("second")).unwrap();
    assert_holds(&prompt, "network access only to package registries");
}
