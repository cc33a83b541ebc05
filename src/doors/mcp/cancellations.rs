//! Which calls the client has cancelled. rmcp's own token also fires when the connection is lost, which must stop
//! no task.

use std::collections::{HashMap, VecDeque};

use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

const MOST_UNMATCHED: usize = 256;

#[derive(Default)]
pub struct Cancellations {
    in_flight: HashMap<RequestId, CancellationToken>,
    /// A cancellation's handler may run before that of the call that it names.
    unmatched: VecDeque<RequestId>,
}

impl Cancellations {
    pub fn begin(&mut self, id: &RequestId) -> CancellationToken {
        let token = CancellationToken::new();
        if let Some(at) = self.unmatched.iter().position(|cancelled| cancelled == id) {
            self.unmatched.remove(at);
            token.cancel();
        }
        self.in_flight.insert(id.clone(), token.clone());
        token
    }

    pub fn end(&mut self, id: &RequestId) {
        self.in_flight.remove(id);
    }

    pub fn cancel(&mut self, id: RequestId) {
        match self.in_flight.get(&id) {
            Some(token) => token.cancel(),
            None => {
                self.unmatched.truncate(MOST_UNMATCHED);
                self.unmatched.push_front(id);
            }
        }
    }
}
