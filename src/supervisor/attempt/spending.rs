//! What an attempt has spent, as the ledger takes it.

use crate::host;
use crate::policy::meter::Meter;
use crate::policy::{Payer, Plan};
use crate::store::Charges;
use crate::task::{Error, Task};

pub struct Spending<'a> {
    plan: &'a Plan,
    project: String,
    pub meter: Meter,
    /// The model that spend without a name goes to.
    pub model: String,
    /// Known once the agent is ready for the task. Until then nothing can be spent.
    pub payer: Option<Payer>,
    /// A response was cut off or dropped, so the meter may have missed its cost.
    pub has_uncounted: bool,
}

impl<'a> Spending<'a> {
    pub fn new(task: &Task, plan: &'a Plan) -> Self {
        let project = task.cwd.as_deref().map(|cwd| host::work_tree(cwd).unwrap_or(cwd));
        Self {
            plan,
            project: project.map(|path| path.to_string_lossy().into_owned()).unwrap_or_default(),
            meter: Meter::new(plan.meter.clone()),
            model: plan.model.clone().unwrap_or_default(),
            payer: None,
            has_uncounted: false,
        }
    }

    pub fn cap_error(&self) -> Option<Error> {
        self.meter.check(&self.plan.terms.cap)
    }

    /// Should the supervisor die now, these stand.
    pub fn charges_so_far(&self) -> Option<Charges> {
        Some(Charges {
            account: self.plan.terms.account.clone(),
            project: self.project.clone(),
            by_model: self.meter.by_model(&self.model),
            usd_is_estimate: matches!(self.payer.as_ref()?, Payer::Subscription(_)),
            incomplete: true,
            unreported: self.meter.unreported(&self.plan.terms.cap),
        })
    }

    pub fn final_charges(&self, error: Option<&Error>) -> Option<Charges> {
        // A request that the vendor refused outright cost nothing.
        let was_refused = error.is_some() && !self.meter.has_responded();
        let is_complete = !self.has_uncounted && (self.meter.is_complete() || was_refused);
        Some(Charges { incomplete: !is_complete, ..self.charges_so_far()? })
    }
}
