//! `usage`, as a table, JSON or CSV.

use super::Exit;
use super::args::UsageArgs;
use super::output::{self, Output};
use crate::policy::budget::Budget;
use crate::router::{AccountStatus, ReportRow, Router, UsageQuery, UsageReport};
use crate::task::{Error, Result, Unit, text};

const BAR_CELLS: usize = 20;

pub fn usage(router: &Router, usage: UsageArgs, output: Output) -> Result<Exit> {
    let UsageArgs { since, until, by, csv, clear_quota } = usage;
    if let Some(provider) = clear_quota {
        router.clear_quota(&provider)?;
        output::note(format_args!("{provider} may be launched again."));
    }
    let report = router.usage(&UsageQuery { since, until, by })?;
    if csv {
        output::raw(to_csv(&report).map_err(|cause| Error::internal("write CSV", cause))?)?;
    } else {
        output.report(&report, || describe(&report))?;
    }
    Ok(Exit::Success)
}

fn describe(UsageReport { report, accounts }: &UsageReport) -> String {
    let row = |name: &str, row: &ReportRow| {
        let spend = row.usage.spend;
        let more = if row.usage.incomplete { "+" } else { "" };
        let cell = |known: Option<String>| known.map_or("-".into(), |value| value + more);
        let estimate = if row.usage.usd_is_estimate { "~" } else { "" };
        [
            if name.is_empty() { "(unknown)".into() } else { text::label(name) },
            row.tasks.to_string(),
            cell(spend.input_tokens.map(|count| indicatif::HumanCount(count.unsigned_abs()).to_string())),
            cell(spend.output_tokens.map(|count| indicatif::HumanCount(count.unsigned_abs()).to_string())),
            cell(spend.nano_credits.map(|count| format!("{:.2}", Unit::Credits.to_amount(count)))),
            cell(spend.micro_usd.map(|count| format!("{estimate}{}", Unit::Usd.show(count)))),
            share(row.verdicts.checks_passed, row.verdicts.checked),
            share(row.verdicts.changes_applied, row.verdicts.changed),
        ]
    };
    let span = format!(
        "since {}{}",
        text::local_time(report.since),
        report.until.map(|until| format!(" until {}", text::local_time(until))).unwrap_or_default()
    );
    let mut parts = vec![format!("Nothing was spent {span}.")];
    if !report.rows.is_empty() {
        let header = [
            &report.by.to_string().to_uppercase(),
            "TASKS",
            "INPUT",
            "OUTPUT",
            "CREDITS",
            "USD",
            "CHECKS PASSED",
            "APPLIED",
        ];
        let rows = report.rows.iter().map(|each| row(key(each), each)).chain([row("total", &report.total)]);
        let signs = [
            (true, "- unknown"),
            (report.total.usage.usd_is_estimate, "~ list price, paid by a subscription"),
            (report.total.usage.incomplete, "+ at least: some usage was not reported"),
        ];
        let legend: Vec<&str> = signs.into_iter().filter_map(|(is_used, meaning)| is_used.then_some(meaning)).collect();
        parts = vec![format!("Spend {span}"), output::table(&header, rows), legend.join("   ")];
    }
    if !accounts.is_empty() {
        parts.push(output::table(&["ACCOUNT", "LIMIT", "USED", "", "RESETS"], accounts.iter().flat_map(limit_rows)));
    }
    parts.join("\n\n")
}

fn share(some: u64, all: u64) -> String {
    if all == 0 { String::new() } else { format!("{some} of {all}") }
}

fn limit_rows(status: &AccountStatus) -> Vec<[String; 5]> {
    let budgets = status.budgets.iter().map(|standing| {
        let Budget { period, unit, limit } = standing.budget;
        let share = if limit > 0 { 1.0 - standing.remaining() as f64 / limit as f64 } else { 1.0 };
        let reserved = standing.reserved();
        let held = if reserved > 0 { format!(", {} reserved", unit.show(reserved)) } else { String::new() };
        let figures = format!("{} of {}{held}", unit.show(standing.spent), unit.show(limit));
        [status.account.clone(), format!("{period} budget"), bar(share), figures, text::local_time(standing.resets_at)]
    });
    let windows = status.plan_windows.iter().map(|window| {
        let percent = if window.exhausted { 100.0 } else { window.used_percent.unwrap_or(0.0) };
        let figures = if window.exhausted {
            "out of quota".into()
        } else {
            window.used_percent.map_or("unknown".into(), |used| format!("{used:.0}%"))
        };
        let resets = window.resets_at.map(text::local_time).unwrap_or_default();
        [status.account.clone(), format!("plan {}", window.name), bar(percent / 100.0), figures, resets]
    });
    budgets.chain(windows).collect()
}

fn bar(share: f64) -> String {
    let filled = (share.clamp(0.0, 1.0) * BAR_CELLS as f64).round() as usize;
    "█".repeat(filled) + &"░".repeat(BAR_CELLS - filled)
}

fn key(row: &ReportRow) -> &str {
    row.key.values().next().map_or("", String::as_str)
}

/// The columns are the JSON's keys. An unknown amount is an empty cell.
fn to_csv(UsageReport { report, .. }: &UsageReport) -> csv::Result<String> {
    let columns = rmcp::model::object(serde_json::json!(report.total));
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    writer.write_record([&report.by.to_string()].into_iter().chain(columns.keys()))?;
    for row in &report.rows {
        // A spreadsheet would run a name such as `=cmd|…` as a formula.
        let guard = if key(row).trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        let values = serde_json::json!(row);
        let cell = |column: &String| if values[column].is_null() { String::new() } else { values[column].to_string() };
        writer.write_record([format!("{guard}{}", key(row))].into_iter().chain(columns.keys().map(cell)))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
