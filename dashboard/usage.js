/** What was spent, and what remains of budgets and plans. */

import { get } from './api.js';
import { h, redraw } from './dom.js';
import * as format from './format.js';
import { coalesce, listen } from './live.js';
import { empty, problemBox, prose, segments } from './parts.js';

/** @import {AccountStatus, ReportRow, Unit, UsageReport} from './types.js' */

const PERIODS = { 7: '7 days', 30: '30 days', 90: '90 days' };
const UNITS = { usd: 'Dollars', credits: 'Credits', tokens: 'Tokens' };
const GROUPINGS = { provider: 'Provider', model: 'Model', project: 'Project', parent: 'Parent' };
const units = /** @type {Unit[]} */ (Object.keys(UNITS));
const dayName = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  timeZone: 'UTC',
});

/** @param {AbortSignal} until */
export function usagePage(until) {
  const chosen = { period: '30', unit: /** @type {Unit} */ ('usd'), by: 'provider' };
  const [alerts, totals, chart, table] = [h('div'), h('div', 'totals'), h('div'), h('div')];
  const limits = h('div', 'limits');

  const load = async () => {
    const { period, unit, by } = chosen;
    const days = lastDays(Number(period));
    /** @type {UsageReport[]} */
    const [daily, grouped] = await Promise.all(
      ['day', by].map((grouping) => get('usage', { since: days[0], by: grouping })),
    );
    redraw(alerts, null, () => null);
    redraw(totals, daily.total, () => drawTotals(daily.total));
    redraw(chart, [daily.rows, days, unit], () => drawChart(daily.rows, days, unit));
    redraw(table, [grouped, unit], () => drawTable(grouped, unit));
    redraw(limits, daily.accounts, () => drawLimits(daily.accounts));
  };
  const showProblem = (/** @type {import('./api.js').Problem} */ problem) =>
    redraw(alerts, problem, () => problemBox(problem));
  const refresh = coalesce(load, 0, showProblem);
  // A report reads the whole period, which is too much to do for every event.
  const refreshSoon = coalesce(refresh, 3000, showProblem);
  listen(until, refreshSoon);
  refresh();

  /** @type {(name: keyof typeof chosen, labels: Record<string, string>) => HTMLElement} */
  const choice = (name, labels) =>
    segments(name, labels, chosen[name], (value) => {
      Object.assign(chosen, { [name]: value });
      refresh();
    });
  /** @type {(title: string, control: Node | null, content: Node) => HTMLElement} */
  const card = (title, control, content) =>
    h('section', 'card', h('header', 'row', h('h2', 'grow', title), control), content);
  const legend =
    '– unknown   ~ list price, paid by a subscription   + at least: some usage was not reported';
  return h(
    'div',
    'page',
    h(
      'div',
      'column',
      h('header', 'row', h('h1', 'grow', 'Usage'), choice('period', PERIODS)),
      alerts,
      totals,
      card('Spend by day', choice('unit', UNITS), chart),
      card('Budgets and plans', null, limits),
      card('Breakdown', choice('by', GROUPINGS), table),
      h('p', 'muted legend', legend),
    ),
  );
}

/**
 * As `2026-03-01`, ending with today.
 * @param {number} count
 */
function lastDays(count) {
  const now = new Date();
  const day = (/** @type {number} */ ago) =>
    new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate() - ago));
  return Array.from({ length: count }, (_, at) =>
    day(count - 1 - at)
      .toISOString()
      .slice(0, 10),
  );
}

/** @param {ReportRow} total */
function drawTotals(total) {
  /** @type {(name: string, figure: string) => HTMLElement} */
  const tile = (name, figure) =>
    h('div', 'card', h('span', 'muted', name), h('p', 'figure', figure));
  const amounts = units.map((unit) => tile(UNITS[unit], format.marked(total, unit)));
  return [...amounts, tile('Tasks', format.count(total.tasks))];
}

/** @type {(share: number, look?: string) => HTMLElement} */
function bar(share, look = '') {
  const element = h('span', `fill ${look}`);
  element.style.setProperty('--share', `${Math.min(100, 100 * share || 0)}%`);
  return element;
}

/** @type {(rows: ReportRow[], unit: Unit) => number} */
const most = (rows, unit) => Math.max(0, ...rows.map((row) => format.spent(row, unit) ?? 0));

/** @type {(rows: ReportRow[], days: string[], unit: Unit) => HTMLElement} */
function drawChart(rows, days, unit) {
  if (!rows.length) return empty('Nothing was spent', 'Spend appears here as tasks run.');
  const highest = most(rows, unit);
  if (!highest) return empty(`No ${UNITS[unit].toLowerCase()} were reported`, 'Try another unit.');
  const step = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / step) * step;
  const column = (/** @type {string} */ day, /** @type {number} */ at) => {
    const row = rows.find((each) => each.day === day);
    const name = dayName.format(new Date(day));
    const spend = row
      ? `${format.marked(row, unit)}, ${format.plural(row.tasks, 'task')}`
      : 'nothing';
    const isNamed = (days.length - 1 - at) % Math.ceil(days.length / 7) === 0;
    return h(
      'div',
      { role: 'img', 'aria-label': `${name}: ${spend}` },
      bar(((row && format.spent(row, unit)) ?? 0) / top),
      isNamed && h('span', 'day', name),
    );
  };
  const axis = [top, top / 2, 0].map((value) => h('span', {}, format.amount(value, unit)));
  return h('div', 'chart', h('div', 'axis', axis), h('div', 'bars', days.map(column)));
}

/** @type {(report: UsageReport, unit: Unit) => HTMLElement} */
function drawTable({ by, rows }, unit) {
  if (!rows.length) return h('p', 'muted', 'No task ran in this period.');
  const value = (/** @type {ReportRow} */ row) => format.spent(row, unit) ?? 0;
  const highest = most(rows, unit);
  const line = (/** @type {ReportRow} */ row) =>
    h(
      'tr',
      {},
      h('th', { scope: 'row' }, String(row[by] || 'unknown')),
      h('td', 'share', h('div', 'meter', bar(value(row) / highest))),
      units.map((each) => h('td', {}, format.marked(row, each))),
      h('td', {}, format.count(row.tasks)),
    );
  const names = [by, '', ...Object.values(UNITS), 'Tasks'].map((name) => h('th', {}, name));
  const lines = rows.toSorted((one, other) => value(other) - value(one)).map(line);
  return h('table', {}, h('thead', 'heads', h('tr', {}, names)), h('tbody', {}, lines));
}

/** @param {AccountStatus[]} accounts */
function drawLimits(accounts) {
  if (!accounts.length) {
    const text =
      "Set `daily_cap` or `monthly_cap` for a provider in errand's config. " +
      'Plan windows appear once Claude Code or Codex has reported them.';
    return h('p', 'muted', prose(text));
  }
  return accounts.flatMap(({ account, budgets, plan_windows }) => {
    /** @type {(name: string, text: string, resets: string | null, used: number, held?: number) => Node} */
    const limit = (name, text, resets, used, held = 0) =>
      h(
        'div',
        'limit',
        h('div', 'row', h('strong', {}, account), h('span', 'muted grow', name), text),
        h('div', 'meter', bar(used, used >= 0.9 ? 'high' : ''), bar(held, 'held')),
        h('span', 'muted', resets && `Resets ${format.moment(resets)}`),
      );
    return [
      ...budgets.map(({ period, unit, limit: cap, spent, reserved, resets_at }) => {
        const show = (/** @type {number} */ value) => format.amount(value, unit);
        const text = `${show(spent)} of ${show(cap)}${unit === 'usd' ? '' : ` ${unit}`}`;
        const held = reserved ? `, ${show(reserved)} reserved` : '';
        return limit(
          `${period} budget`,
          text + held,
          resets_at,
          cap ? spent / cap : 1,
          reserved / cap,
        );
      }),
      ...plan_windows.map(({ name, used_percent = null, resets_at = null, exhausted }) => {
        const used = used_percent === null ? 'unknown' : `${Math.round(used_percent)}%`;
        const share = exhausted ? 1 : (used_percent ?? 0) / 100;
        return limit(
          `${format.words(name)} plan`,
          exhausted ? 'out of quota' : used,
          resets_at,
          share,
        );
      }),
    ];
  });
}
