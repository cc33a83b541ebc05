//! Caps and budgets: how much one launch may spend.

use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::config::{Config, Metering, Provider};
use crate::task::{Cap, Code, Error, Request, Result, Unit, text};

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
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "StandingFigures")]
pub struct Standing {
    pub budget: Budget,
    pub spent: i64,
    /// Set aside for running tasks, and for ended ones that never reported their cost.
    pub reserved: i64,
    pub resets_at: Timestamp,
}

impl Standing {
    pub fn remaining(&self) -> i64 {
        self.budget.limit.saturating_sub(self.spent).saturating_sub(self.reserved).max(0)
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
        let Standing { budget: Budget { period, unit, limit }, spent, reserved, resets_at } = standing;
        let [limit, spent, reserved, remaining] =
            [limit, spent, reserved, standing.remaining()].map(|count| unit.to_amount(count));
        Self { period, unit, limit, spent, reserved, remaining, resets_at }
    }
}

pub(super) fn terms(
    request: &Request,
    config: &Config,
    provider: &Provider,
    default_cap: &Cap,
    pool: u32,
) -> Result<Terms> {
    let name = &provider.name;
    let mut cap = if provider.task_cap.0.is_empty() { default_cap } else { &provider.task_cap }.clone();
    for (unit, asked) in request.cap.iter().flat_map(Cap::iter) {
        if let Some(most) = cap.0.get(&unit).filter(|most| asked > **most) {
            return Err(Error::invalid(
                format!(
                    "a call can lower {name}'s cap of {}, but not raise it to {}",
                    unit.show(*most),
                    unit.show(asked)
                ),
                format!("The user can raise `providers.{name}.task_cap` in errand's config."),
            ));
        }
        cap.lower(unit, asked);
    }
    let budgets = budgets(config, provider.account());
    for unit in cap.0.keys().chain(budgets.iter().map(|budget| &budget.unit)) {
        if provider.meter.get(unit) != Some(&Metering::PerResponse) && !provider.cap_args.contains_key(unit) {
            return Err(Error::new(Code::Unsupported, format!("a cap in {unit} cannot be enforced on {name}")).hint(
                format!("{name} does not report {unit} as it works. Remove that cap, and limit it with `timeout`."),
            ));
        }
    }
    if let Some((unit, _)) = cap.iter().find(|(_, count)| *count == 0) {
        return Err(
            Error::new(Code::CapReached, format!("{name}'s cap is {}", unit.show(0))).hint("Set a cap above zero.")
        );
    }
    let (account, max_concurrent) = (provider.account().to_owned(), provider.max_concurrent.get());
    Ok(Terms { provider: name.clone(), account, pool, max_concurrent, cap, budgets })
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

/// The task's cap, lowered to what the budgets have left.
pub fn grant(terms: &Terms, standings: &[Standing]) -> Result<Cap> {
    let empty = standings.iter().filter(|standing| standing.remaining() == 0).max_by_key(|standing| standing.resets_at);
    if let Some(&Standing { budget: Budget { period, unit, limit }, spent, reserved, resets_at }) = empty {
        let held = if reserved > 0 { format!(", {} reserved for tasks", unit.show(reserved)) } else { String::new() };
        let message = format!(
            "{} of {}'s {period} budget of {} remains ({} spent{held}); it resets at {}",
            unit.show(0),
            terms.account,
            unit.show(limit),
            unit.show(spent),
            text::local_time(resets_at),
        );
        let wait = if spent < limit {
            "Wait for running tasks to end, if any, or for the reset"
        } else {
            "Wait for the reset"
        };
        return Err(Error::new(Code::BudgetExhausted, message)
            .hint(format!("{wait}, use another provider, or have the user raise `{period}_cap` in errand's config.")));
    }
    let mut cap = terms.cap.clone();
    standings.iter().for_each(|standing| cap.lower(standing.budget.unit, standing.remaining()));
    Ok(cap)
}

/// The next step after `cap_reached`, which depends on whether a budget had lowered the cap.
pub fn cap_hint(planned: &Cap, granted: &Cap) -> String {
    let raise = if planned == granted {
        "`task_cap`"
    } else {
        "`daily_cap` or `monthly_cap`, of which only this much was left,"
    };
    format!(
        "What the agent had said is kept, and may be all you need. For more, have the user raise {raise} in errand's config."
    )
}

pub fn out_of_quota(terms: &Terms, resets_at: Timestamp) -> Error {
    let name = &terms.provider;
    Error::new(Code::QuotaExhausted, format!("{name} is out of quota until {}", text::local_time(resets_at)))
        .hint(format!("Use another provider. If the quota is back, `errand usage --clear-quota {name}` lifts this."))
}
