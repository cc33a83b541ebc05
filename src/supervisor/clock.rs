//! Time that passes only while the machine is awake.
//!
//! The monotonic clock stands still in a suspend, but runs on while a virtual machine or a container is paused.
//! So the clock is read every second, and a longer gap between two readings is taken for sleep.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

const READING_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_SLEEP: Duration = Duration::from_secs(5);

/// How long the machine had been awake since a clock was started.
pub type AwakeTime = Duration;

pub struct AwakeClock {
    now: AwakeTime,
    last_monotonic: Instant,
    last_wall: SystemTime,
    has_slept: bool,
}

impl AwakeClock {
    pub fn start() -> Self {
        Self { now: AwakeTime::ZERO, last_monotonic: Instant::now(), last_wall: SystemTime::now(), has_slept: false }
    }

    pub fn now(&mut self) -> AwakeTime {
        self.read(Instant::now(), SystemTime::now())
    }

    /// Whether the machine has slept since this was last asked.
    pub fn take_sleep(&mut self) -> bool {
        std::mem::take(&mut self.has_slept)
    }

    /// Returns at that time, or as soon as the machine has woken. Safe to cancel.
    pub async fn sleep_until(&mut self, time: AwakeTime) {
        loop {
            let left = time.saturating_sub(self.now());
            if left.is_zero() || self.has_slept {
                return;
            }
            tokio::time::sleep(left.min(READING_INTERVAL)).await;
        }
    }

    fn read(&mut self, monotonic: Instant, wall: SystemTime) -> AwakeTime {
        let passed = monotonic - self.last_monotonic;
        let passed_on_wall = wall.duration_since(self.last_wall).unwrap_or_default();
        self.has_slept |= passed.max(passed_on_wall) >= SHORTEST_SLEEP;
        self.now += if passed < SHORTEST_SLEEP { passed } else { READING_INTERVAL };
        self.last_monotonic = monotonic;
        self.last_wall = wall;
        self.now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspend_and_a_pause_are_noticed_and_count_for_a_second_at_most() {
        for (monotonic, wall, counted, has_slept) in [(2, 2, 2, false), (1, 3600, 1, true), (3600, 3600, 1, true)] {
            let mut clock = AwakeClock::start();
            let monotonic = clock.last_monotonic + Duration::from_secs(monotonic);
            let wall = clock.last_wall + Duration::from_secs(wall);
            assert_eq!(clock.read(monotonic, wall), Duration::from_secs(counted));
            assert_eq!(clock.take_sleep(), has_slept);
        }
    }
}
