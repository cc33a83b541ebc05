//! Ctrl-Z and SIGSTOP for a door that is inside the store.
#![cfg(target_os = "linux")]

use std::process::Child;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use crate::support::*;

fn world_with_store() -> World {
    let world = World::new();
    world.errand(&["gc"]).ok();
    world
}

fn lock_store(world: &World) -> rusqlite::Connection {
    let store = rusqlite::Connection::open(world.path("~/.local/state/errand/errand.db")).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    store
}

fn status(door: &Child, field: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", door.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().to_owned()
}

fn has_suspend_signal(door: &Child, mask: &str) -> bool {
    u64::from_str_radix(&status(door, mask), 16).unwrap() & (1 << (libc::SIGTSTP - 1)) != 0
}

fn is_stopped(door: &Child) -> bool {
    status(door, "State:").starts_with('T')
}

/// A door that sleeps inside the store, until the lock is free.
fn blocked_door(world: &World) -> Child {
    let door = world.spawn(&["gc"]);
    wait_until("the door to wait for the lock", || {
        has_suspend_signal(&door, "SigCgt:") && status(&door, "State:").starts_with('S')
    });
    door
}

fn press_ctrl_z(door: &Child) {
    signal(door.id(), Signal::TSTP);
    wait_until("the signal to arrive", || !has_suspend_signal(door, "ShdPnd:"));
}

#[test]
fn ctrl_z_takes_effect_after_the_store_and_lasts_while_sigstop_does_not() {
    let world = world_with_store();
    let lock = lock_store(&world);
    let suspended = blocked_door(&world);
    press_ctrl_z(&suspended);
    drop(lock);
    wait_until("the door to stop", || is_stopped(&suspended));

    let lock = lock_store(&world);
    let stopped = blocked_door(&world);
    signal(stopped.id(), Signal::STOP);
    wait_until("the alarm to continue the second door", || {
        let options = WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
        waitid(WaitId::Pid(Pid::from_child(&stopped)), options).unwrap().is_some()
    });
    // An alarm of the first door would have been due earlier.
    assert!(is_stopped(&suspended));

    drop(lock);
    signal(suspended.id(), Signal::CONT);
    for door in [suspended, stopped] {
        Finished::of(door).ok();
    }
}

#[test]
fn continuing_a_door_calls_off_a_ctrl_z_that_has_not_taken_effect() {
    let world = world_with_store();
    let lock = lock_store(&world);
    let mut door = blocked_door(&world);
    press_ctrl_z(&door);
    signal(door.id(), Signal::CONT);
    drop(lock);
    wait_until("the door to end", || {
        assert!(!is_stopped(&door));
        door.try_wait().unwrap().is_some()
    });
    Finished::of(door).ok();
}
