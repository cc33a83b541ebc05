//! Tells the supervisor of refused hosts, or asks a person about them first.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use serde_json::{Value, json};
use url::Host;

use crate::agent::{Ask, Link, Update};
use crate::host::random_id;
use crate::policy::network::{DenialCause, NetworkDenial, NetworkTarget};
use crate::task::limits::{DENIALS_PER_TASK, HOST_QUESTIONS};
use crate::task::{ToolCall, ToolKind};

/// It outlives the request that asked, so a client that gives up and tries again finds the same question.
type SharedApproval = Shared<BoxFuture<'static, bool>>;

pub struct DenialReporter {
    link: Link,
    asks: bool,
    reported: Mutex<HashSet<Host>>,
    questions: Mutex<HashMap<NetworkDenial, SharedApproval>>,
}

impl DenialReporter {
    pub fn new(link: Link, asks: bool) -> Self {
        Self { link, asks, reported: Mutex::default(), questions: Mutex::default() }
    }

    /// Passes if a person lifts the denial. If not, the denial is on record.
    pub async fn appeal(&self, denial: &NetworkDenial, target: &NetworkTarget) -> Result<(), NetworkDenial> {
        let Some(approval) = self.question(denial, target) else {
            self.report(denial);
            return Err(denial.clone());
        };
        if approval.await { Ok(()) } else { Err(denial.clone()) }
    }

    /// A host that went to a person is either approved or on record through that question.
    pub fn report_lookup(&self, denial: &NetworkDenial) {
        let was_asked = self.questions.lock().unwrap().keys().any(|asked| asked.host == denial.host);
        if !was_asked {
            self.report(denial);
        }
    }

    fn report(&self, denial: &NetworkDenial) {
        let mut reported = self.reported.lock().unwrap();
        if reported.len() < DENIALS_PER_TASK && reported.insert(denial.host.clone()) {
            self.link.report(Update::Denied(network_call(denial)));
        }
    }

    fn question(&self, denial: &NetworkDenial, target: &NetworkTarget) -> Option<SharedApproval> {
        let mut questions = self.questions.lock().unwrap();
        if self.asks && questions.len() < HOST_QUESTIONS && !questions.contains_key(denial) {
            let ask = Ask::Exception(network_call(denial), question_details(denial, target));
            let link = self.link.clone();
            let approval = async move { link.permits(ask).await };
            questions.insert(denial.clone(), approval.boxed().shared());
        }
        questions.get(denial).cloned()
    }
}

fn network_call(denial: &NetworkDenial) -> ToolCall {
    ToolCall {
        id: format!("network-{}", random_id()),
        name: "network".into(),
        kind: ToolKind::Fetch,
        detail: denial.to_string(),
        paths: Vec::new(),
    }
}

fn question_details(denial: &NetworkDenial, target: &NetworkTarget) -> Value {
    let mut details = json!({"host": target.host.to_string(), "port": target.port});
    match &denial.cause {
        DenialCause::NotGranted => {}
        DenialCause::PrivateHost => details["private"] = json!(true),
        DenialCause::PrivateAddresses(addresses) => details["private_addresses"] = json!(addresses),
    }
    details
}
