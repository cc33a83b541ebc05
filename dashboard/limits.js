/** What remains of budgets and of plans' windows. */

import { h } from './dom.js';
import { bar, exact, roundedDown } from './figures.js';
import { moment, words } from './format.js';
import { prose } from './parts.js';

/** @import {AccountStatus, PlanWindow, StandingFigures} from './types.js' */

/**
 * @typedef {object} Limit
 * @property {string} name
 * @property {string} left
 * @property {string} detail
 * @property {string | null | undefined} resets
 * @property {number} used The share that is spent.
 * @property {number} held The share that is reserved.
 */

const HIGH_SHARE = 0.9;

/** @type {(accounts: AccountStatus[], isExact: boolean) => HTMLElement | HTMLElement[]} */
export function drawLimits(accounts, isExact) {
  if (!accounts.length) {
    const text =
      "Set `daily_cap` or `monthly_cap` for a provider in errand's config. " +
      'Plan windows appear once Claude Code or Codex has reported them.';
    return h('p', 'muted', prose(text));
  }
  return accounts.flatMap(({ account, budgets, plan_windows }) => {
    const limits = [...budgets.map((each) => ofBudget(each, isExact)), ...plan_windows.map(ofPlan)];
    return limits.map((limit) => drawLimit(account, limit));
  });
}

/** @type {(standing: StandingFigures, isExact: boolean) => Limit} */
function ofBudget({ period, unit, limit, spent, reserved, remaining, resets_at }, isExact) {
  const show = (/** @type {number} */ value) => (isExact ? exact : roundedDown)(value, unit);
  const noun = unit === 'usd' ? '' : ` ${unit}`;
  const held = reserved ? `, ${show(reserved)} reserved` : '';
  return {
    name: `${period} budget`,
    left: remaining ? `${show(remaining)}${noun} left` : `No ${noun.trim() || 'money'} left`,
    detail: `${show(spent)} of ${show(limit)} spent${held}`,
    resets: resets_at,
    used: limit ? spent / limit : 1,
    held: limit ? reserved / limit : 0,
  };
}

/** @type {(window: PlanWindow) => Limit} */
function ofPlan({ name, used_percent = null, resets_at, exhausted }) {
  const percent = (/** @type {number} */ value) => `${Number(value.toPrecision(4))}%`;
  const left =
    used_percent === null ? 'unknown' : `${percent(Math.max(0, 100 - used_percent))} left`;
  return {
    name: `${words(name)} plan`,
    left: exhausted ? 'Out of quota' : left,
    detail: used_percent === null ? '' : `${percent(used_percent)} used`,
    resets: resets_at,
    used: exhausted ? 1 : (used_percent ?? 0) / 100,
    held: 0,
  };
}

/** @type {(account: string, limit: Limit) => HTMLElement} */
function drawLimit(account, { name, left, detail, resets, used, held }) {
  const look = used + held >= HIGH_SHARE ? 'high' : '';
  const title = h('span', {}, h('strong', {}, account), ' ', h('span', 'muted', name));
  return h(
    'div',
    'limit',
    h('div', 'ends', title, h('strong', {}, left)),
    h('div', 'meter', bar(used, look), bar(held, `held ${look}`)),
    h(
      'div',
      'ends muted',
      h('span', {}, detail),
      resets && h('span', {}, `Resets ${moment(resets)}`),
    ),
  );
}
