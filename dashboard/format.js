/** Numbers and times, for people. Unknown is never shown as zero. */

/** @import {Task, Unit, UsageFigures} from './types.js' */

export const UNKNOWN = '–';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const plain = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
const dateTime = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: '2-digit',
});

/** @param {string} name Such as `timed_out`. */
export const words = (name) => name.replaceAll('_', ' ');

/** @param {string} time */
export const moment = (time) => dateTime.format(new Date(time));

/** @param {number | null} [value] */
export const count = (value = null) => (value === null ? UNKNOWN : plain.format(value));

/** @type {(value: number, noun: string) => string} */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf('/') + 1) || path;

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** @param {number} ms */
export const age = (ms) => (ms < 60_000 ? 'now' : duration(ms).split(' ')[0]);

/** @type {(value: number | null, unit: Unit) => string} */
export function amount(value, unit) {
  if (value === null) return UNKNOWN;
  if (unit === 'usd') return `$${value.toFixed(value > 0 && value < 0.01 ? 4 : 2)}`;
  return unit === 'tokens' ? compact.format(value) : plain.format(value);
}

/** @type {(usage: UsageFigures, unit: Unit) => number | null} */
export function spent(usage, unit) {
  if (unit !== 'tokens') return usage[unit] ?? null;
  const { input_tokens: input = null, output_tokens: output = null } = usage;
  return input === null && output === null ? null : (input ?? 0) + (output ?? 0);
}

/**
 * As in `errand usage`: `~` marks a list price, and `+` a total that may be higher.
 * @type {(usage: UsageFigures, unit: Unit) => string}
 */
export function marked(usage, unit) {
  const value = spent(usage, unit);
  const estimate = unit === 'usd' && usage.usd_is_estimate ? '~' : '';
  return value === null ? UNKNOWN : estimate + amount(value, unit) + (usage.incomplete ? '+' : '');
}

/**
 * In the unit that says most.
 * @param {UsageFigures} usage
 */
export function cost(usage) {
  const units = /** @type {Unit[]} */ (['usd', 'credits', 'tokens']);
  const unit = units.find((each) => spent(usage, each) !== null);
  return unit ? marked(usage, unit) + (unit === 'usd' ? '' : ` ${unit}`) : 'unknown';
}

/**
 * A member of a group has the group's id, a dash and its number.
 * @param {Task} task
 */
export const attemptNumber = ({ task_id }) => task_id.slice(task_id.lastIndexOf('-') + 1);
