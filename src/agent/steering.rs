//! The messages that reach an agent during a turn.

use tokio::sync::watch;

/// Messages on their way to the agent. An adapter that can may pass them into the running turn.
/// Whatever the agent has not taken up when the turn ends becomes the next prompt.
#[derive(Clone, Default)]
pub struct Steering(watch::Sender<SteeringQueue>);

#[derive(Default)]
struct SteeringQueue {
    unheard: Vec<Steer>,
    /// How many of those were passed to the agent.
    passed: usize,
    is_interrupted: bool,
}

#[derive(Clone)]
pub struct Steer {
    pub id: String,
    pub text: String,
}

impl Steering {
    pub fn push(&self, text: String, interrupts: bool) {
        self.0.send_modify(|queue| {
            queue.unheard.push(Steer { id: uuid::Uuid::new_v4().to_string(), text });
            queue.is_interrupted |= interrupts;
        });
    }

    /// Between turns: the unheard messages as one prompt. It also ends an interruption.
    pub fn take_prompt(&self) -> Option<String> {
        let texts = self.0.send_replace(SteeringQueue::default()).unheard.into_iter().map(|steer| steer.text);
        texts.reduce(|all, text| format!("{all}\n\n{text}"))
    }

    pub fn is_interrupted(&self) -> bool {
        self.0.borrow().is_interrupted
    }

    pub(super) async fn interrupted(&self) {
        let _ = self.0.subscribe().wait_for(|queue| queue.is_interrupted).await;
    }

    /// The next message to pass into the turn. Safe to cancel.
    pub(super) async fn next(&self) -> Steer {
        let _ = self.0.subscribe().wait_for(|queue| queue.passed < queue.unheard.len() && !queue.is_interrupted).await;
        self.0.send_modify(|queue| queue.passed += 1);
        let queue = self.0.borrow();
        queue.unheard[queue.passed - 1].clone()
    }

    /// The agent has taken up a message that it was passed.
    pub(super) fn note_heard(&self, is_it: impl Fn(&Steer) -> bool) {
        self.0.send_modify(|queue| {
            if let Some(at) = queue.unheard[..queue.passed].iter().position(is_it) {
                queue.unheard.remove(at);
                queue.passed -= 1;
            }
        });
    }

    pub(super) fn has_passed_unheard(&self) -> bool {
        self.0.borrow().passed > 0
    }
}
