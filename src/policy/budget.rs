//! Caps and budgets: how much one launch may spend.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use super::Plan;
use crate::config::{Config, Metering, Provider};
use crate::task::{Caller, Cap, Code, Error, Result, TaskOptions, Unit, text};

/// What the store needs to know to let a task start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub provider: String,
    pub account: String,
    /// `max_concurrent` holds for each of a provider's pools.
    pub pool: u32,
    pub max_concurrent: u32,
    pub cap: Cap,
    pub budgets: Vec<Budget>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Budget {
    pub period: Period,
    pub unit: Unit,
    pub limit: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Period {
    Daily,
    Monthly,
}

impl Period {
    /// The start of the period that holds `now`, and of the next, in `now`'s time zone.
    pub fn around(self, now: &ZonedDateTime) -> Result<(Timestamp, Timestamp)> {
        let (first, length) = match self {
            Self::Daily => (now.date(), 1.day()),
            Self::Monthly => (now.date().first_of_month(), 1.month()),
        };
        let start =
            |date: jiff::civil::Date| date.to_zoned_datetime(now.time_zone().clone()).map(|start| start.timestamp());
        let bounds = || Ok((start(first)?, start(first.checked_add(length)?)?));
        bounds().map_err(|cause: jiff::Error| Error::internal("read the calendar", cause))
    }
}

/// How much of a budget is gone.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "StandingFigures")]
pub struct Standing {
    pub budget: Budget,
    pub spent: i64,
    /// What ended tasks may have spent without reporting it. It stays reserved until the reset.
    pub unreported: i64,
    pub reservations: Vec<Reservation>,
    pub resets_at: Timestamp,
}

/// What a running task has set aside and not spent yet.
#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    pub task: i64,
    pub pool: u32,
    pub amount: i64,
}

impl Standing {
    pub fn reserved(&self) -> i64 {
        self.reservations.iter().map(|reservation| reservation.amount).fold(self.unreported, i64::saturating_add)
    }

    pub fn remaining(&self) -> i64 {
        self.budget.limit.saturating_sub(self.spent).saturating_sub(self.reserved()).max(0)
    }

    /// The standing once the chosen reservations have been handed back whole.
    fn without(&self, is_handed_back: impl Fn(&Reservation) -> bool) -> Self {
        let mut standing = self.clone();
        standing.reservations.retain(|reservation| !is_handed_back(reservation));
        standing
    }
}

/// What the budgets allow a task whose turn has come.
#[derive(Debug, PartialEq)]
pub enum Grant {
    Now(Cap),
    Later(Shortage),
}

/// Running tasks have reserved what another task needs of a budget.
#[derive(Debug, PartialEq)]
pub struct Shortage {
    pub period: Period,
    /// The end of any of these tasks may free enough.
    pub holders: BTreeSet<i64>,
}

impl Shortage {
    pub fn describe(&self, account: &str) -> String {
        format!("waiting for {account}'s {} budget, which running tasks have reserved", self.period)
    }
}

/// A budget's standing as JSON, in whole dollars, credits or tokens.
#[derive(Serialize, ToSchema)]
pub struct StandingFigures {
    period: Period,
    unit: Unit,
    limit: f64,
    spent: f64,
    reserved: f64,
    remaining: f64,
    #[schema(value_type = String, format = DateTime)]
    resets_at: Timestamp,
}

impl From<Standing> for StandingFigures {
    fn from(standing: Standing) -> Self {
        let Budget { period, unit, limit } = standing.budget;
        Self {
            period,
            unit,
            limit: unit.to_amount(limit),
            spent: unit.to_amount(standing.spent),
            reserved: unit.to_amount(standing.reserved()),
            remaining: unit.to_amount(standing.remaining()),
            resets_at: standing.resets_at,
        }
    }
}

pub(super) fn terms(
    options: &TaskOptions,
    caller: &Caller,
    config: &Config,
    provider: &Provider,
    default_cap: &Cap,
    pool: u32,
) -> Result<Terms> {
    let name = &provider.name;
    let terms = Terms {
        provider: name.clone(),
        account: provider.account().to_owned(),
        pool,
        max_concurrent: provider.max_concurrent.get(),
        cap: task_cap(options, caller, provider, default_cap)?,
        budgets: budgets(config, provider.account()),
    };
    check_enforceable(&terms, &provider.meter, &provider.cap_args)?;
    if let Some((unit, _)) = terms.cap.iter().find(|(_, count)| *count == 0) {
        return Err(Error::new(Code::CapReached, format!("{name}'s cap is {}", unit.show(0)))
            .hint("Set `--cap` or `task_cap` above zero."));
    }
    Ok(terms)
}

/// A queued task's terms under the budgets that the config has now.
pub fn renewed_terms(plan: &Plan, config: &Config) -> Result<Terms> {
    let mut terms = plan.terms.clone();
    // A config that no longer knows the account says nothing of its budgets, and so does not lift them.
    if config.providers.iter().any(|provider| provider.account() == terms.account) {
        terms.budgets = budgets(config, &terms.account);
    }
    check_enforceable(&terms, &plan.meter, &plan.cap_args)?;
    Ok(terms)
}

/// The configured cap, with the request's amounts in place of its own.
fn task_cap(options: &TaskOptions, caller: &Caller, provider: &Provider, default_cap: &Cap) -> Result<Cap> {
    let name = &provider.name;
    let configured = if provider.task_cap.0.is_empty() { default_cap } else { &provider.task_cap };
    let mut cap = configured.clone();
    for (unit, asked) in options.cap.iter().flat_map(Cap::iter) {
        if let Some(&most) = configured.0.get(&unit)
            && asked > most
            && !caller.is_person()
        {
            return Err(Error::invalid(
                format!("only a person can raise {name}'s cap of {} to {}", unit.show(most), unit.show(asked)),
                format!(
                    "The user can pass `--cap` in their own terminal, or raise `providers.{name}.task_cap` in errand's config."
                ),
            ));
        }
        cap.0.insert(unit, asked);
    }
    Ok(cap)
}

/// Each unit of the cap and the budgets must be one that errand meters as the agent works, or that the agent caps.
fn check_enforceable(
    terms: &Terms,
    meter: &BTreeMap<Unit, Metering>,
    cap_args: &BTreeMap<Unit, Vec<String>>,
) -> Result<()> {
    let name = &terms.provider;
    let budget_units = terms.budgets.iter().map(|budget| &budget.unit);
    for unit in terms.cap.0.keys().chain(budget_units) {
        if meter.get(unit) != Some(&Metering::PerResponse) && !cap_args.contains_key(unit) {
            return Err(Error::new(Code::Unsupported, format!("a cap in {unit} cannot be enforced on {name}")).hint(
                format!("{name} does not report {unit} as it works. Remove that cap, and limit it with `timeout`."),
            ));
        }
    }
    Ok(())
}

/// An account's budgets: the tightest that any of its providers has.
pub fn budgets(config: &Config, account: &str) -> Vec<Budget> {
    let mut budgets = Vec::new();
    for period in [Period::Daily, Period::Monthly] {
        let mut tightest = Cap::default();
        for provider in config.providers.iter().filter(|provider| provider.account() == account) {
            let cap = if period == Period::Daily { &provider.daily_cap } else { &provider.monthly_cap };
            cap.iter().for_each(|(unit, limit)| tightest.lower(unit, limit));
        }
        budgets.extend(tightest.iter().map(|(unit, limit)| Budget { period, unit, limit }));
    }
    budgets
}

/// The task's cap, lowered to what the budgets will have left once running tasks have handed back their
/// reservations. The task waits until all of that is free, since a sliver would only stop it early.
pub fn grant(terms: &Terms, standings: &[Standing]) -> Result<Grant> {
    let is_awaitable = |reservation: &Reservation| may_wait_for(terms.pool, reservation.pool);
    let after_waiting: Vec<Standing> = standings.iter().map(|standing| standing.without(is_awaitable)).collect();
    check_remaining(terms, &after_waiting)?;
    let mut cap = terms.cap.clone();
    for standing in &after_waiting {
        cap.lower(standing.budget.unit, standing.remaining());
    }
    let Some(short) = standings.iter().find(|standing| standing.remaining() < cap.0[&standing.budget.unit]) else {
        return Ok(Grant::Now(cap));
    };
    let awaitable = short.reservations.iter().filter(|reservation| is_awaitable(reservation));
    let holders = awaitable.map(|reservation| reservation.task).collect();
    Ok(Grant::Later(Shortage { period: short.budget.period, holders }))
}

/// Refuses a place in the queue if a budget is used up, whatever running tasks hand back.
pub fn check_worth_queueing(terms: &Terms, standings: &[Standing]) -> Result<()> {
    let at_best: Vec<Standing> = standings.iter().map(|standing| standing.without(|_| true)).collect();
    check_remaining(terms, &at_best)
}

/// Through a client's tools, a holder can itself be waiting for a task of pool 0 or of a deeper pool.
fn may_wait_for(pool: u32, holder_pool: u32) -> bool {
    holder_pool == 0 || (pool != 0 && holder_pool >= pool)
}

fn check_remaining(terms: &Terms, standings: &[Standing]) -> Result<()> {
    let used_up = standings.iter().filter(|standing| standing.remaining() == 0);
    let Some(standing) = used_up.max_by_key(|standing| standing.resets_at) else { return Ok(()) };
    let Budget { period, unit, limit } = standing.budget;
    let held = match standing.reserved() {
        0 => String::new(),
        reserved => format!(", {} reserved for tasks", unit.show(reserved)),
    };
    let message = format!(
        "{} of {}'s {period} budget of {} remains ({} spent{held}); it resets at {}",
        unit.show(0),
        terms.account,
        unit.show(limit),
        unit.show(standing.spent),
        text::local_time(standing.resets_at),
    );
    let wait = if standing.reservations.is_empty() {
        "Wait for the reset"
    } else {
        "Wait for running tasks to end or for the reset"
    };
    Err(Error::new(Code::BudgetExhausted, message)
        .hint(format!("{wait}, use another provider, or have the user raise `{period}_cap` in errand's config.")))
}

/// The next step after `cap_reached`, which depends on whether a budget had lowered the cap.
pub fn cap_hint(planned: &Cap, granted: &Cap) -> String {
    let step = if planned == granted {
        "run it with a higher `--cap`, or raise `task_cap` in errand's config"
    } else {
        "raise `daily_cap` or `monthly_cap` in errand's config: a budget lowered the cap, and bounds `--cap` too"
    };
    format!("What the agent had said is kept, and may be all you need. For more, have the user {step}.")
}

pub fn out_of_quota(terms: &Terms, resets_at: Timestamp) -> Error {
    let name = &terms.provider;
    Error::new(Code::QuotaExhausted, format!("{name} is out of quota until {}", text::local_time(resets_at)))
        .hint(format!("Use another provider. If the quota is back, `errand usage --clear-quota {name}` lifts this."))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOLDER: i64 = 7;

    /// The grant for a task with a cap of 30, when 10 are spent and one running task has reserved 30.
    fn grant_beside_holder(limit: i64, pool: u32, holder_pool: u32) -> Result<Grant, Code> {
        let budget = Budget { period: Period::Daily, unit: Unit::Tokens, limit };
        let terms = Terms {
            provider: "p".into(),
            account: "a".into(),
            pool,
            max_concurrent: 4,
            cap: Cap([(Unit::Tokens, 30)].into()),
            budgets: vec![budget],
        };
        let reservations = vec![Reservation { task: HOLDER, pool: holder_pool, amount: 30 }];
        let standing = Standing { budget, spent: 10, unreported: 0, reservations, resets_at: Timestamp::UNIX_EPOCH };
        grant(&terms, &[standing]).map_err(|error| error.code)
    }

    fn now(tokens: i64) -> Result<Grant, Code> {
        Ok(Grant::Now(Cap([(Unit::Tokens, tokens)].into())))
    }

    fn later() -> Result<Grant, Code> {
        Ok(Grant::Later(Shortage { period: Period::Daily, holders: [HOLDER].into() }))
    }

    #[test]
    fn a_task_waits_for_its_whole_grant_and_is_refused_only_when_nothing_can_come_back() {
        for (limit, expected) in
            [(70, now(30)), (69, later()), (40, later()), (11, later()), (10, Err(Code::BudgetExhausted))]
        {
            assert_eq!(grant_beside_holder(limit, 0, 0), expected, "under a budget of {limit}");
        }
    }

    #[test]
    fn a_task_never_waits_for_one_that_may_be_waiting_for_it() {
        for (pool, holder_pool) in [(1, 0), (1, 1), (1, 2)] {
            assert_eq!(grant_beside_holder(45, pool, holder_pool), later());
        }
        for (pool, holder_pool) in [(0, 1), (2, 1)] {
            assert_eq!(grant_beside_holder(45, pool, holder_pool), now(5));
            assert_eq!(grant_beside_holder(40, pool, holder_pool), Err(Code::BudgetExhausted));
        }
    }
}
