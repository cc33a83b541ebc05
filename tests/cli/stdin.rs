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
    assert_holds(&assert_error(&piped(&world, b"caf\xe9").json(), "invalid_request"), "UTF-8");
    let endless = std::fs::File::open("/dev/zero").unwrap();
    assert_error(&Finished::of(world.command(&RUN).stdin(endless).spawn().unwrap()).json(), "input_too_large");
}

#[test]
fn text_that_pauses_is_read_to_its_end() {
    let world = World::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"first ").unwrap();
    let mut run = world.command(&RUN).stdin(reader).spawn().unwrap();
    assert_holds(&first_note(&mut run), "Reading stdin");
    writer.write_all(b"last").unwrap();
    drop(writer);
    assert_holds(Finished::of(run).ok().json()["output"].as_str().unwrap(), "\nfirst last\n");
}

#[test]
fn a_silent_pipe_is_given_up_aloud_unless_its_text_was_promised() {
    let world = World::new();
    let mut patient = world.command(&RUN).arg("--stdin").spawn().unwrap();
    let mut hasty = world.command(&RUN).spawn().unwrap();
    let _left_open = hasty.stdin.take();
    assert_holds(&first_note(&mut hasty), "--stdin waits");
    assert_eq!(Finished::of(hasty).ok().json()["output"], "echo: Review this");

    patient.stdin.as_mut().unwrap().write_all(b"late").unwrap();
    assert_holds(Finished::of(patient).ok().json()["output"].as_str().unwrap(), "\nlate\n");
    assert_holds(&assert_error(&world.errand(&[&RUN[..], &["--stdin"]].concat()).json(), "invalid_request"), "empty");
}
