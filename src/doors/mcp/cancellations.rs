//! Which calls the client has cancelled. rmcp's own token also fires when the connection is lost, which must stop
//! no task. A notice alone may be late, and meant for an earlier call with the same id. So it takes both: rmcp fires
//! its token as it reads the notice, and only for a call that it had read before.

use std::collections::{HashMap, VecDeque};

use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

const MOST_UNMATCHED: usize = 256;

#[derive(Default)]
pub struct Cancellations {
    in_flight: HashMap<RequestId, CallInFlight>,
    /// A cancellation's handler may run before that of the call that it names.
    unmatched: VecDeque<RequestId>,
}

struct CallInFlight {
    /// rmcp's token.
    abandoned: CancellationToken,
    cancelled: CancellationToken,
}

impl Cancellations {
    /// Takes rmcp's token for the call, and returns one that only a cancellation fires.
    pub fn begin(&mut self, id: &RequestId, abandoned: &CancellationToken) -> CancellationToken {
        let cancelled = CancellationToken::new();
        let call = CallInFlight { abandoned: abandoned.clone(), cancelled: cancelled.clone() };
        if self.unmatched.contains(id) {
            self.unmatched.retain(|other| other != id);
            call.take_notice();
        }
        self.in_flight.insert(id.clone(), call);
        cancelled
    }

    pub fn end(&mut self, id: &RequestId) {
        self.in_flight.remove(id);
    }

    pub fn cancel_all(&self) {
        self.in_flight.values().for_each(|call| call.cancelled.cancel());
    }

    pub fn cancel(&mut self, id: RequestId) {
        match self.in_flight.get(&id) {
            Some(call) => call.take_notice(),
            None => {
                self.unmatched.truncate(MOST_UNMATCHED);
                self.unmatched.push_front(id);
            }
        }
    }
}

impl CallInFlight {
    fn take_notice(&self) {
        if self.abandoned.is_cancelled() {
            self.cancelled.cancel();
        }
    }
}
