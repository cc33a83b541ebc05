//! What was spent, what is reserved, and what the vendors say is left.

use std::collections::BTreeMap;

use jiff::{Timestamp, ZonedDateTime};
use rusqlite::{Row, params};

use super::{Durability, Millis, Store, now};
use crate::policy::budget::{Budget, Reservation, Standing, Terms};
use crate::task::{Cap, PlanWindow, Result, Spend, Unit, Usage};

pub(super) const USAGE_COLUMNS: &str =
    "input_tokens, output_tokens, cached_tokens, nano_credits, micro_usd, is_estimate, incomplete";

/// Everything that the current launch has spent so far. It replaces what was written before.
#[derive(Clone, Debug, PartialEq)]
pub struct Charges {
    pub account: String,
    pub project: String,
    pub by_model: BTreeMap<String, Spend>,
    pub usd_is_estimate: bool,
    pub incomplete: bool,
    /// Counts against the budgets, though not in the ledger, if the launch ends now.
    pub unreported: Cap,
}

/// The ledger's column for a unit.
fn column(unit: Unit) -> &'static str {
    match unit {
        Unit::Usd => "micro_usd",
        Unit::Credits => "nano_credits",
        Unit::Tokens => "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)",
    }
}

impl Store {
    pub(super) fn charge(&self, seq: i64, charges: &Charges) -> Result<()> {
        self.execute(
            "DELETE FROM ledger WHERE task = ?1 AND provider = (SELECT provider FROM tasks WHERE seq = ?1)",
            [seq],
        )?;
        for (model, spend) in &charges.by_model {
            self.execute(
                &format!(
                    "INSERT INTO ledger (task, provider, parent, launched_at, model, account, project, {USAGE_COLUMNS}) \
                     SELECT seq, provider, parent, started_at, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM tasks WHERE seq = ?"
                ),
                params![
                    model,
                    charges.account,
                    charges.project,
                    spend.input_tokens,
                    spend.output_tokens,
                    spend.cached_tokens,
                    spend.nano_credits,
                    spend.micro_usd,
                    charges.usd_is_estimate && spend.micro_usd.is_some(),
                    charges.incomplete,
                    seq
                ],
            )?;
        }
        for (unit, amount) in charges.unreported.iter() {
            let sql = "UPDATE reservations SET unreported = ? WHERE task = ? AND unit = ? AND NOT settled";
            self.execute(sql, params![amount, seq, <&str>::from(unit)])?;
        }
        Ok(())
    }

    /// What a task spent, over all its launches.
    pub fn usage(&self, seq: i64) -> Result<Usage> {
        let rows = self.rows(&format!("SELECT {USAGE_COLUMNS} FROM ledger WHERE task = ?"), [seq], read_usage)?;
        let mut total = Usage::default();
        rows.into_iter().for_each(|usage| total += usage);
        Ok(total)
    }

    pub(super) fn reserve(&self, seq: i64, terms: &Terms, cap: &Cap, launched_at: i64) -> Result<()> {
        cap.iter().try_for_each(|(unit, amount)| {
            let sql = "INSERT INTO reservations (task, provider, unit, account, launched_at, amount) \
                       VALUES (?, ?, ?, ?, ?, ?)";
            self.execute(sql, params![seq, terms.provider, <&str>::from(unit), terms.account, launched_at, amount])
                .map(drop)
        })
    }

    /// Hands back what an ended launch did not spend. What it may have spent without reporting it stays
    /// reserved until its period is over.
    pub(super) fn settle(&self, seq: i64) -> Result<()> {
        self.execute("DELETE FROM reservations WHERE task = ? AND unreported = 0", [seq])?;
        self.execute("UPDATE reservations SET settled = 1 WHERE task = ?", [seq]).map(drop)
    }

    pub fn standings(&self, account: &str, budgets: &[Budget]) -> Result<Vec<Standing>> {
        budgets.iter().map(|budget| self.budget_standing(account, *budget)).collect()
    }

    /// A launch counts in the period in which it began, and in no other, even if the clock was set back since.
    fn budget_standing(&self, account: &str, budget: Budget) -> Result<Standing> {
        let (start, resets_at) = budget.period.around(&ZonedDateTime::now())?;
        let since = start.as_millisecond();
        let until = resets_at.as_millisecond();
        let within = "account = ? AND launched_at >= ? AND launched_at < ?";
        let charged = column(budget.unit);

        let sql = format!("SELECT CAST(total({charged}) AS INTEGER) FROM ledger WHERE {within}");
        let spent = self.value(&sql, params![account, since, until])?;

        let unspent = format!(
            "max(0, amount - (SELECT CAST(total({charged}) AS INTEGER) FROM ledger \
             WHERE task = r.task AND provider = r.provider))"
        );
        let parameters = params![account, since, until, <&str>::from(budget.unit)];
        let sql = format!(
            "SELECT CAST(total(min(unreported, {unspent})) AS INTEGER) FROM reservations r \
             WHERE {within} AND unit = ? AND settled"
        );
        let unreported = self.value(&sql, parameters)?;

        let sql = format!(
            "SELECT task, pool, {unspent} AS unspent FROM reservations r CROSS JOIN tasks ON seq = task \
             WHERE {within} AND unit = ? AND NOT settled AND unspent > 0"
        );
        let reservations = self.rows(&sql, parameters, |row| {
            Ok(Reservation { task: row.get(0)?, pool: row.get(1)?, amount: row.get(2)? })
        })?;
        Ok(Standing { budget, spent, unreported, reservations, resets_at })
    }

    pub(super) fn put_window(&self, account: &str, window: &PlanWindow) -> Result<()> {
        let PlanWindow { name, used_percent, resets_at, exhausted, model } = window;
        let resets_at = resets_at.map(Timestamp::as_millisecond);
        let sql = "INSERT OR REPLACE INTO plan_windows VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(sql, params![account, name, used_percent, resets_at, exhausted, model]).map(drop)
    }

    /// The account's plan windows that have not reset since they were reported.
    pub fn windows(&self, account: &str) -> Result<Vec<PlanWindow>> {
        let sql = "SELECT name, used_percent, resets_at, exhausted, model FROM plan_windows \
                   WHERE account = ? AND coalesce(resets_at > ?, 1)";
        self.rows(sql, params![account, now()], |row| {
            let resets_at = row.get::<_, Option<Millis>>(2)?.map(|moment| moment.0);
            Ok(PlanWindow {
                name: row.get(0)?,
                used_percent: row.get(1)?,
                resets_at,
                exhausted: row.get(3)?,
                model: row.get(4)?,
            })
        })
    }

    pub fn out_of_quota_until(&self, account: &str, model: Option<&str>) -> Result<Option<Timestamp>> {
        let mut blocking = self.windows(account)?;
        blocking.retain(|window| window.exhausted);
        if blocking.is_empty() {
            return Ok(None);
        }
        // The agent's default model is known only from what it last used.
        let latest = "SELECT model FROM ledger WHERE account = ? ORDER BY task DESC LIMIT 1";
        let model: Option<String> = match model {
            Some(model) => Some(model.into()),
            None => self.row(latest, [account], |row| row.get(0))?,
        };
        let applies = |window: &PlanWindow| {
            window.model.as_ref().is_none_or(|word| model.as_ref().is_some_and(|model| model.contains(word)))
        };
        Ok(blocking.into_iter().filter(applies).filter_map(|window| window.resets_at).max())
    }

    pub fn clear_quota(&self, account: &str) -> Result<()> {
        let sql = "DELETE FROM plan_windows WHERE account = ? AND exhausted";
        self.write(Durability::Buffered, || self.execute(sql, [account]).map(drop))
    }
}

/// Reads [`USAGE_COLUMNS`], which come first in the row.
pub(super) fn read_usage(row: &Row) -> rusqlite::Result<Usage> {
    let spend = Spend {
        input_tokens: row.get(0)?,
        output_tokens: row.get(1)?,
        cached_tokens: row.get(2)?,
        nano_credits: row.get(3)?,
        micro_usd: row.get(4)?,
    };
    Ok(Usage { spend, usd_is_estimate: row.get(5)?, incomplete: row.get(6)? })
}

#[cfg(test)]
mod tests;
