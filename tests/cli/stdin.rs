//! What `run` makes of its stdin.

use std::io::{BufRead, BufReader, Write};

use crate::support::*;

const RUN: [&str; 5] = ["run", "--json", "-p", "fake", "Review this"];

/// The input is there before errand starts, so no test depends on how fast it comes.
fn piped(world: &World, input: &[u8]) -> Finished {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(input).unwrap();
    drop(writer);
    Finished::of(world.command(&RUN).stdin(reader).spawn().unwrap())
}

fn first_note(run: &mut std::process::Child) -> String {
    BufReader::new(run.stderr.take().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn piped_text_goes_with_the_prompt_and_into_a_retry() {
    let world = World::new();
    let result = piped(&world, "\u{feff}-old\r\n+café\r\n".as_bytes()).ok().json();
    let answer = result["output"].as_str().unwrap();
    assert!(answer.starts_with("echo: Review this\n\n<stdin-") && answer.contains(">\n-old\r\n+café\r\n"), "{answer}");
    let id = result["task_id"].as_str().unwrap();
    assert_eq!(world.json(&["show", id])["description"], "Review this");
    assert_eq!(world.json(&["retry", id])["output"], answer);

    assert_eq!(piped(&world, b"\n").json()["output"], "echo: Review this");
    let latin1 = piped(&world, b"-caf\xe9\n+caf\xc3\xa9\n").ok();
    assert_holds(latin1.json()["output"].as_str().unwrap(), "\n-caf\u{fffd}\n+café\n");
    assert_holds(&latin1.stderr, "not UTF-8");
    for no_text in [&b"\x89PNG\r\n\x1a\n\0\0"[..], b"h\0i\0"] {
        assert_holds(&assert_error(&piped(&world, no_text).json(), "invalid_request"), "UTF-8");
    }
    let endless = std::fs::File::open("/dev/zero").unwrap();
    assert_error(&Finished::of(world.command(&RUN).stdin(endless).spawn().unwrap()).json(), "input_too_large");
}

#[test]
fn a_slow_commands_text_is_waited_for() {
    let world = World::new();
    let mut run = world.command(&RUN).spawn().unwrap();
    assert_holds(&first_note(&mut run), "Reading stdin");
    run.stdin.take().unwrap().write_all(b"late").unwrap();
    assert_holds(Finished::of(run).ok().json()["output"].as_str().unwrap(), "\nlate\n");
}

#[test]
fn a_socket_that_was_only_left_open_is_given_up_aloud() {
    let world = World::new();
    let (_left_open, stdin) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut run = world.command(&RUN).stdin(std::os::fd::OwnedFd::from(stdin)).spawn().unwrap();
    assert_holds(&first_note(&mut run), "goes without it");
    assert_eq!(Finished::of(run).ok().json()["output"], "echo: Review this");
}
