//! The ledger, added up for people.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use super::ledger::{USAGE_COLUMNS, read_usage};
use super::{Millis, Store};
use crate::task::{Result, Usage, UsageFigures};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Grouping {
    Day,
    #[default]
    Provider,
    Model,
    Project,
    Parent,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Report {
    pub by: Grouping,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    pub rows: Vec<ReportRow>,
    pub total: ReportRow,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct ReportRow {
    /// The grouping's name and this row's value, such as `"provider": "codex"`. Empty in the total.
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, serde_json::Value>)]
    pub key: BTreeMap<String, String>,
    pub tasks: u64,
    #[serde(flatten)]
    #[schema(value_type = UsageFigures)]
    pub usage: Usage,
    #[serde(flatten)]
    pub verdicts: VerdictCounts,
    #[serde(skip)]
    last_task: i64,
    #[serde(skip)]
    last_judged: i64,
}

/// How the work of `write` tasks fared.
#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct VerdictCounts {
    /// Tasks whose check ran to a verdict.
    pub checked: u64,
    pub checks_passed: u64,
    /// Tasks that left changes in a copy.
    pub changed: u64,
    /// Those of which some are applied, to the files or to a branch.
    pub changes_applied: u64,
}

impl std::ops::AddAssign for VerdictCounts {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.checks_passed += other.checks_passed;
        self.changed += other.changed;
        self.changes_applied += other.changes_applied;
    }
}

impl ReportRow {
    /// A task's rows arrive together, so it is counted once however many models it used.
    fn add(&mut self, task: i64, usage: Usage, verdict: Option<VerdictCounts>) {
        self.tasks += u64::from(std::mem::replace(&mut self.last_task, task) != task);
        self.usage += usage;
        if let Some(verdict) = verdict
            && std::mem::replace(&mut self.last_judged, task) != task
        {
            self.verdicts += verdict;
        }
    }
}

impl Store {
    /// Launches from `since` up to but excluding `until`.
    pub fn report(&self, by: Grouping, since: Timestamp, until: Option<Timestamp>, zone: &TimeZone) -> Result<Report> {
        crate::host::blocking(|| self.add_up(by, since, until, zone))
    }

    fn add_up(&self, by: Grouping, since: Timestamp, until: Option<Timestamp>, zone: &TimeZone) -> Result<Report> {
        let column = if by == Grouping::Day { "launched_at".into() } else { by.to_string() };
        // The index finds the first task, and the rest is one pass over the table in its own order.
        let sql = format!(
            "SELECT {USAGE_COLUMNS}, task, {column}, check_state IN ('passed', 'failed', 'timed_out') IS TRUE, \
             check_state IS 'passed', has_changes, has_changes AND is_applied \
             FROM ledger LEFT JOIN verdicts USING (task, provider) \
             WHERE task >= (SELECT min(task) FROM ledger INDEXED BY ledger_by_time WHERE launched_at >= ?1) \
             AND +launched_at >= ?1 AND +launched_at < ?2 ORDER BY task"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        let mut found = statement.query([since.as_millisecond(), until.map_or(i64::MAX, Timestamp::as_millisecond)])?;
        let mut groups = BTreeMap::<String, ReportRow>::new();
        let mut total = ReportRow::default();
        while let Some(row) = found.next()? {
            let key = match by {
                Grouping::Day => zone.to_datetime(row.get::<_, Millis>(8)?.0).date().to_string(),
                _ => row.get(8)?,
            };
            let task = row.get(7)?;
            let usage = read_usage(row)?;
            let count = |column| row.get::<_, bool>(column).map(u64::from);
            let verdict = match row.get::<_, Option<bool>>(11)? {
                Some(_) => Some(VerdictCounts {
                    checked: count(9)?,
                    checks_passed: count(10)?,
                    changed: count(11)?,
                    changes_applied: count(12)?,
                }),
                None => None,
            };
            groups.entry(key).or_default().add(task, usage, verdict);
            total.add(task, usage, verdict);
        }
        let rows =
            groups.into_iter().map(|(key, row)| ReportRow { key: [(by.to_string(), key)].into(), ..row }).collect();
        Ok(Report { by, since, until, rows, total })
    }
}
