//! Keeps requests in the order in which they were read. Each has a task of its own, and one that blocks is overtaken.

use tokio::sync::watch;

/// A queue for each subject, such as a session.
#[derive(Default)]
pub struct ArrivalOrder {
    tickets: watch::Sender<Tickets>,
}

#[derive(Default)]
struct Tickets {
    issued: u64,
    /// Numbers with their subjects, oldest first.
    held: Vec<(u64, String)>,
}

/// A place in a queue. Dropping it lets the next request go.
pub struct Ticket {
    number: u64,
    subject: String,
    tickets: watch::Sender<Tickets>,
}

impl ArrivalOrder {
    /// To be called before the next message is read.
    pub fn ticket(&self, subject: &str) -> Ticket {
        let mut number = 0;
        self.tickets.send_modify(|tickets| {
            tickets.issued += 1;
            number = tickets.issued;
            tickets.held.push((number, subject.into()));
        });
        Ticket { number, subject: subject.into(), tickets: self.tickets.clone() }
    }
}

impl Ticket {
    /// Waits until every earlier ticket for its subject has been dropped.
    pub async fn until_first(&self) {
        let is_ahead = |(number, subject): &(u64, String)| *number < self.number && *subject == self.subject;
        let mut tickets = self.tickets.subscribe();
        tickets.wait_for(|tickets| !tickets.held.iter().any(is_ahead)).await.expect("the ticket holds a sender");
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.tickets.send_modify(|tickets| tickets.held.retain(|(number, _)| *number != self.number));
    }
}
