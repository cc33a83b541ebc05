/** What was spent, and what remains of budgets and plans. */

import { get } from './api.js';
import { h, redraw } from './dom.js';
import { bar, spend } from './figures.js';
import * as format from './format.js';
import { drawLimits } from './limits.js';
import { coalesce, listen } from './live.js';
import { empty, problemBox, segments } from './parts.js';
import { setPageTitle } from './title.js';

/** @import {Problem} from './api.js' */
/** @import {ReportRow, ServerClock, Unit, UsageReport} from './types.js' */

const PERIODS = { 7: '7 days', 30: '30 days', 90: '90 days' };
const UNITS = { usd: 'Dollars', credits: 'Credits', tokens: 'Tokens' };
const GROUPINGS = { provider: 'Provider', model: 'Model', project: 'Project', parent: 'Parent' };
const LAYOUTS = { chart: 'Chart', table: 'Table' };
const PRECISIONS = { rounded: 'Rounded', exact: 'Exact' };
const VERDICTS = /** @type {const} */ ([
  { name: 'Checks passed', good: 'checks_passed', among: 'checked' },
  { name: 'Changes applied', good: 'changes_applied', among: 'changed' },
]);
const LEGEND = [
  '– unknown',
  '~ list price, paid by a subscription',
  '+ at least: some usage was not reported',
];
const DAY_MS = 86_400_000;
/** An edited config and a machine that slept change the figures too, and send no notice. */
const LONGEST_PAUSE_MS = 30_000;

const units = /** @type {Unit[]} */ (Object.keys(UNITS));
const dayFormat = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  timeZone: 'UTC',
});
const dayName = (/** @type {unknown} */ day) => dayFormat.format(new Date(String(day)));

/** It outlasts a visit to another page. */
const chosen = {
  period: '30',
  unit: /** @type {Unit} */ ('usd'),
  by: 'provider',
  layout: 'chart',
  precision: 'rounded',
};

/** @param {AbortSignal} until */
export function usagePage(until) {
  const alerts = h('div');
  const totals = h('div', 'totals');
  const byDay = h('div');
  const limits = h('div', 'limits');
  const breakdown = h('div');
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const reloadIn = (/** @type {number} */ ms) => {
    clearTimeout(timer);
    timer = setTimeout(refresh, Math.min(ms, LONGEST_PAUSE_MS));
  };

  const load = async () => {
    if (until.aborted) return;
    reloadIn(LONGEST_PAUSE_MS);
    const { period, unit, by, layout, precision } = chosen;
    const isExact = precision === 'exact';
    /** @type {ServerClock} */
    const clock = await get('clock');
    const days = daysUpTo(clock.today, Number(period));
    const span = { since: days[0], until: clock.today };
    /** @type {UsageReport[]} */
    const [daily, grouped] = await Promise.all(
      ['day', by].map((grouping) => get('usage', { ...span, by: grouping })),
    );
    reloadIn(nextReset(daily, clock) - Date.parse(clock.now));

    redraw(alerts, null, () => null);
    redraw(totals, [daily.total, isExact], () => drawTotals(daily.total, isExact));
    redraw(byDay, [daily.rows, days, unit, layout, isExact], () =>
      layout === 'chart'
        ? drawChart(daily.rows, days, unit, isExact)
        : drawTable(daily, unit, isExact),
    );
    redraw(limits, [daily.accounts, isExact], () => drawLimits(daily.accounts, isExact));
    redraw(breakdown, [grouped.rows, by, unit, isExact], () => drawTable(grouped, unit, isExact));
  };
  const showProblem = (/** @type {Problem} */ problem) =>
    redraw(alerts, problem, () => problemBox(problem));
  const refresh = coalesce(load, 0, showProblem);
  // A report reads the whole period, which is too much to do for every event.
  const refreshSoon = coalesce(refresh, 3000, showProblem);
  listen(until, ({ name }) => (name === 'ready' ? refresh() : refreshSoon()));
  refresh();

  /** @type {(name: keyof typeof chosen, labels: Record<string, string>) => HTMLElement} */
  const choice = (name, labels) =>
    segments(name, labels, chosen[name], (value) => {
      Object.assign(chosen, { [name]: value });
      refresh();
    });
  /** @type {(title: string, content: Node, ...controls: Node[]) => HTMLElement} */
  const card = (title, content, ...controls) =>
    h('section', 'card', h('header', {}, h('h2', {}, title), controls), content);
  const controls = [choice('precision', PRECISIONS), choice('period', PERIODS)];
  setPageTitle('Usage');
  return h(
    'div',
    'page usage',
    h(
      'div',
      'column',
      h('header', {}, h('h1', {}, 'Usage'), controls),
      alerts,
      totals,
      card('Budgets and plans', limits),
      card('Spend by day', byDay, choice('layout', LAYOUTS), choice('unit', UNITS)),
      card('Breakdown', breakdown, choice('by', GROUPINGS)),
      h(
        'p',
        'muted legend',
        LEGEND.map((text) => h('span', {}, text)),
      ),
    ),
  );
}

/**
 * Days are the server's, written as `2026-03-01`.
 * @type {(last: string, count: number) => string[]}
 */
function daysUpTo(last, count) {
  const first = Date.parse(last) - (count - 1) * DAY_MS;
  const day = (/** @type {number} */ at) =>
    new Date(first + at * DAY_MS).toISOString().slice(0, 10);
  return Array.from({ length: count }, (_, at) => day(at));
}

/**
 * When the figures next change with nothing being spent.
 * @type {(report: UsageReport, clock: ServerClock) => number}
 */
function nextReset({ accounts }, { day_ends_at }) {
  const windows = accounts.flatMap((account) => account.plan_windows);
  const moments = [day_ends_at, ...windows.flatMap((window) => window.resets_at ?? [])];
  return Math.min(...moments.map(Date.parse));
}

/** @type {(total: ReportRow, isExact: boolean) => HTMLElement[]} */
function drawTotals(total, isExact) {
  /** @type {(name: string, figure: string) => HTMLElement} */
  const tile = (name, figure) =>
    h('div', 'card', h('span', 'muted', name), h('p', 'figure', figure));
  const amounts = units.map((unit) => tile(UNITS[unit], spend(total, unit, isExact)));
  return [...amounts, tile('Tasks', format.count(total.tasks))];
}

/** @type {(rows: ReportRow[], unit: Unit) => number} */
const most = (rows, unit) => Math.max(0, ...rows.map((row) => format.spent(row, unit) ?? 0));

/** @type {(rows: ReportRow[], days: string[], unit: Unit, isExact: boolean) => HTMLElement} */
function drawChart(rows, days, unit, isExact) {
  if (!rows.length) return empty('Nothing was spent', 'Spend appears here as tasks run.');
  const highest = most(rows, unit);
  if (!highest) return empty(`No ${UNITS[unit].toLowerCase()} were reported`, 'Try another unit.');
  const step = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / step) * step;
  const column = (/** @type {string} */ day, /** @type {number} */ at) => {
    const row = rows.find((each) => each.day === day);
    const spent = row
      ? `${spend(row, unit, isExact)}, ${format.plural(row.tasks, 'task')}`
      : 'nothing';
    const isNamed = (days.length - 1 - at) % Math.ceil(days.length / 5) === 0;
    return h(
      'div',
      { role: 'img', 'aria-label': `${dayName(day)}: ${spent}` },
      bar(((row && format.spent(row, unit)) ?? 0) / top),
      isNamed && h('span', 'day', dayName(day)),
    );
  };
  const axis = [top, top / 2, 0].map((value) => h('span', {}, format.amount(value, unit)));
  return h('div', 'chart', h('div', 'axis', axis), h('div', 'bars', days.map(column)));
}

/**
 * Days come newest first, and anything else by its spend.
 * @type {(report: UsageReport, unit: Unit, isExact: boolean) => HTMLElement}
 */
function drawTable({ by, rows }, unit, isExact) {
  if (!rows.length) return h('p', 'muted', 'No task ran in this period.');
  const value = (/** @type {ReportRow} */ row) => format.spent(row, unit) ?? 0;
  const highest = most(rows, unit);
  const reported = units.filter((each) => rows.some((row) => format.spent(row, each) !== null));
  const verdicts = VERDICTS.filter(({ among }) => rows.some((row) => row[among]));
  const line = (/** @type {ReportRow} */ row) =>
    h(
      'tr',
      {},
      h('th', { scope: 'row' }, by === 'day' ? dayName(row.day) : String(row[by] || 'unknown')),
      h('td', 'share', h('div', 'meter', bar(value(row) / highest))),
      reported.map((each) => h('td', {}, spend(row, each, isExact))),
      h('td', {}, format.count(row.tasks)),
      verdicts.map(({ good, among }) => h('td', {}, outOf(row[good], row[among]))),
    );
  const head = (/** @type {string} */ name) => h('th', { scope: 'col' }, name);
  const names = [
    ...reported.map((each) => UNITS[each]),
    'Tasks',
    ...verdicts.map(({ name }) => name),
  ];
  const heads = [head(by), h('td', 'share'), ...names.map(head)];
  const sorted =
    by === 'day' ? rows.toReversed() : rows.toSorted((one, other) => value(other) - value(one));
  const table = h(
    'table',
    {},
    h('thead', {}, h('tr', {}, heads)),
    h('tbody', {}, sorted.map(line)),
  );
  return h('div', 'figures', table);
}

/** @type {(part: number, whole: number) => string} */
const outOf = (part, whole) => (whole ? `${format.count(part)} of ${format.count(whole)}` : '');
