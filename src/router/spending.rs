//! What has been spent, and what remains.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Grouping, Router};
use crate::policy;
use crate::policy::budget::{self, Standing, StandingFigures};
use crate::store::Report;
use crate::task::{Error, Interval, PlanWindow, Result};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UsageQuery {
    /// Defaults to the start of today, or of the ledger if `until` is given.
    pub since: Option<String>,
    /// A day is included whole.
    pub until: Option<String>,
    pub by: Grouping,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct UsageReport {
    #[serde(flatten)]
    pub report: Report,
    /// Only those with a budget or a plan window.
    pub accounts: Vec<AccountStatus>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AccountStatus {
    pub account: String,
    pub providers: Vec<String>,
    #[schema(value_type = Vec<StandingFigures>)]
    pub budgets: Vec<Standing>,
    pub plan_windows: Vec<PlanWindow>,
}

impl Router {
    pub fn usage(&self, query: &UsageQuery) -> Result<UsageReport> {
        let now = ZonedDateTime::now();
        let until = query.until.as_deref().map(|text| moment(text, &now, 1)).transpose()?;
        let since = match &query.since {
            None if until.is_some() => Timestamp::UNIX_EPOCH,
            since => moment(since.as_deref().unwrap_or("today"), &now, 0)?,
        };
        if until.is_some_and(|until| until <= since) {
            return Err(Error::invalid("the report would end before it starts", "Swap `since` and `until`."));
        }
        self.records().notice_orphans()?;
        let config = self.config()?;
        let store = self.context.store()?;
        let mut members = BTreeMap::<&str, Vec<String>>::new();
        for provider in &config.providers {
            members.entry(provider.account()).or_default().push(provider.name.clone());
        }
        let mut accounts = Vec::new();
        for (account, providers) in members {
            let budgets = store.standings(account, &budget::budgets(&config, account))?;
            let plan_windows = store.windows(account)?;
            if !budgets.is_empty() || !plan_windows.is_empty() {
                accounts.push(AccountStatus { account: account.into(), providers, budgets, plan_windows });
            }
        }
        Ok(UsageReport { report: store.report(query.by, since, until, now.time_zone())?, accounts })
    }

    /// Lets a provider be launched again before the reset that its vendor announced.
    pub fn clear_quota(&self, name: &str) -> Result<()> {
        let config = self.config()?;
        let providers = policy::choose(Some(name), &config, |_| true)?.providers;
        providers.iter().try_for_each(|provider| self.context.store()?.clear_quota(provider.account()))
    }
}

/// A moment as people write it, in their time zone. A day stands for its start, `days_later` days on.
pub fn moment(text: &str, now: &ZonedDateTime, days_later: i32) -> Result<Timestamp> {
    let zoned =
        |time: jiff::civil::DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok().map(|time| time.timestamp());
    let day = match text {
        "today" => Some(now.date()),
        "yesterday" => now.date().yesterday().ok(),
        _ => Date::strptime("%Y-%m-%d", text).ok(),
    };
    // A bare number has no unit, and a bare date no time.
    let ago = || if text.parse::<f64>().is_ok() { None } else { text.parse::<Interval>().ok() };
    let local_time = || if text.contains(':') { zoned(text.parse().ok()?) } else { None };
    day.and_then(|day| zoned(day.checked_add(days_later.days()).ok()?.into()))
        .or_else(|| text.parse().ok())
        .or_else(local_time)
        .or_else(|| now.timestamp().checked_sub(ago()?.0).ok())
        .ok_or_else(|| {
            Error::invalid(
                format!("`{}` is not a time", crate::task::text::label(text)),
                "Write a day (2026-03-01, today, yesterday), a time (2026-03-01T14:00) or how long ago (7d).",
            )
        })
}
