//! The moments at which an attempt acts without being told anything.

use std::collections::BTreeMap;

use crate::supervisor::clock::AwakeTime;

/// Of two that are due, the earlier in this list comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// An interrupted agent has had its time to confirm.
    GiveUp,
    Deadline,
    /// The oldest request to a person runs out.
    RequestExpiry,
    /// A locked store has refused a write. The wait before the next one starts now, after the time spent on that.
    WriteRefused,
    /// The events that have gathered are written.
    Write,
    /// The agent has paused, and is not in the middle of a word.
    Pause,
    Stall,
}

#[derive(Default)]
pub struct Timers(BTreeMap<Timer, AwakeTime>);

impl Timers {
    pub fn set(&mut self, timer: Timer, time: AwakeTime) {
        self.0.insert(timer, time);
    }

    pub fn set_unless_running(&mut self, timer: Timer, time: AwakeTime) {
        self.0.entry(timer).or_insert(time);
    }

    pub fn clear(&mut self, timer: Timer) {
        self.0.remove(&timer);
    }

    pub fn get(&self, timer: Timer) -> Option<AwakeTime> {
        self.0.get(&timer).copied()
    }

    pub fn earliest(&self) -> AwakeTime {
        self.0.values().copied().min().unwrap_or(AwakeTime::MAX)
    }

    pub fn take_due(&mut self, now: AwakeTime) -> Option<Timer> {
        let (&timer, _) = self.0.iter().find(|(_, time)| **time <= now)?;
        self.clear(timer);
        Some(timer)
    }
}
