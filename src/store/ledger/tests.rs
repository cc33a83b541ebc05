//! Reservations and settlements against a plain model of them, in any order.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::config::Paths;
use crate::policy::budget::{self, Grant, Period};
use crate::store::Progress;

const CAP: i64 = 30;
const BUDGET: Budget = Budget { period: Period::Monthly, unit: Unit::Credits, limit: 150 };

#[derive(Clone, Debug)]
enum Step {
    Launch,
    /// `None` is an agent that has its task and has not reported.
    Spend(Index, Option<i64>),
    Finish(Index),
    Crash(Index),
    CollectGarbage,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => Just(Step::Launch),
        5 => (any::<Index>(), prop::option::weighted(0.8, 0..12_i64)).prop_map(|(task, more)| Step::Spend(task, more)),
        2 => any::<Index>().prop_map(Step::Finish),
        1 => any::<Index>().prop_map(Step::Crash),
        1 => Just(Step::CollectGarbage),
    ]
}

#[derive(Default)]
struct ModelledLaunch {
    seq: i64,
    cap: i64,
    has_task: bool,
    spent: Option<i64>,
    has_ended: bool,
}

impl ModelledLaunch {
    fn reserved(&self) -> i64 {
        let is_unaccounted = self.has_task && self.spent.is_none();
        if self.has_ended && !is_unaccounted { 0 } else { (self.cap - self.spent.unwrap_or(0)).max(0) }
    }
}

/// `None` if the task has to wait.
fn launch(store: &Store) -> Result<Option<ModelledLaunch>> {
    let cap = Cap([(Unit::Credits, CAP)].into());
    let terms =
        Terms { provider: "p".into(), account: "a".into(), pool: 0, max_concurrent: 1, cap, budgets: vec![BUDGET] };
    let Grant::Now(cap) = budget::grant(&terms, &store.standings("a", &terms.budgets)?)? else { return Ok(None) };
    let seq = store.add_running_task()?.seq;
    store.reserve(seq, &terms, &cap, now())?;
    Ok(Some(ModelledLaunch { seq, cap: cap.0[&Unit::Credits], ..ModelledLaunch::default() }))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

    #[test]
    fn reservations_and_settlements_never_drift(steps in prop::collection::vec(step(), 0..60)) {
        let home = tempfile::tempdir()?;
        let store = Store::open(&Paths { state: home.path().into(), ..Paths::find()? })?;
        let mut launches: Vec<ModelledLaunch> = Vec::new();
        for step in steps {
            let before = store.standings("a", &[BUDGET])?.remove(0);
            let gone: i64 = launches.iter().filter(|launch| launch.has_ended).map(ModelledLaunch::reserved).sum();
            let full_grant = (BUDGET.limit - before.spent - gone).clamp(0, CAP);
            let mut live: Vec<&mut ModelledLaunch> = launches.iter_mut().filter(|launch| !launch.has_ended).collect();
            match step {
                Step::Launch => match launch(&store) {
                    Ok(Some(launch)) => {
                        prop_assert_eq!(launch.cap, full_grant);
                        prop_assert!(launch.cap <= before.remaining());
                        launches.push(launch);
                    }
                    Ok(None) => prop_assert!(before.remaining() < full_grant),
                    Err(_) => prop_assert_eq!(full_grant, 0),
                },
                Step::CollectGarbage => store.remove(&launches.iter().filter(|launch| launch.has_ended).map(|launch| launch.seq).collect::<Vec<_>>())?,
                _ if live.is_empty() => {}
                Step::Spend(which, more) => {
                    let launch = which.get_mut(&mut live);
                    launch.has_task = true;
                    launch.spent = launch.spent.into_iter().chain(more).reduce(|sum, more| sum + more);
                    let by_model = [("m".into(), Spend { nano_credits: launch.spent, ..Spend::default() })].into();
                    let charges = Charges { account: "a".into(), project: String::new(), by_model, usd_is_estimate: false, incomplete: true, unreported: Cap([(Unit::Credits, if launch.spent.is_none() { launch.cap } else { 0 })].into()) };
                    store.record(launch.seq, &Progress { charges: Some(charges), ..Progress::default() })?;
                }
                Step::Finish(which) | Step::Crash(which) => {
                    let launch = which.get_mut(&mut live);
                    launch.has_ended = true;
                    if matches!(step, Step::Finish(_)) {
                        store.finish(launch.seq, &Progress::default(), "", false, None)?;
                    }
                    // A door may also notice an end that is already settled.
                    store.orphan(launch.seq)?;
                }
            }
            let after = store.standings("a", &[BUDGET])?.remove(0);
            prop_assert_eq!(after.spent, launches.iter().filter_map(|launch| launch.spent).sum::<i64>());
            prop_assert_eq!(after.reserved(), launches.iter().map(ModelledLaunch::reserved).sum::<i64>());
        }
    }
}
