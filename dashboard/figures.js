/** The usage page's amounts, rounded or exact, and its bars. */

import { h } from './dom.js';
import * as format from './format.js';

/** @import {Unit, UsageFigures} from './types.js' */

/** @type {(options: Intl.NumberFormatOptions) => Intl.NumberFormat} */
const numbers = (options) => new Intl.NumberFormat('en', options);
const DOLLARS = /** @type {const} */ ({ style: 'currency', currency: 'USD' });

/** To the last digit that errand counts. */
const EXACT = {
  usd: numbers({ ...DOLLARS, maximumFractionDigits: 6 }),
  credits: numbers({ maximumFractionDigits: 9 }),
  tokens: numbers({}),
};
/** With cents, or else two digits that are not zero. */
const SMALL = /** @type {const} */ ({
  maximumFractionDigits: 2,
  maximumSignificantDigits: 2,
  roundingPriority: 'morePrecision',
  roundingMode: 'trunc',
});
const ROUNDED_DOWN = {
  usd: numbers({ ...DOLLARS, roundingMode: 'trunc' }),
  credits: numbers(SMALL),
  tokens: numbers({ notation: 'compact', maximumSignificantDigits: 3, roundingMode: 'trunc' }),
};

/** @type {(value: number, unit: Unit) => string} */
export const exact = (value, unit) => EXACT[unit].format(value);

/**
 * For budgets, where a part must never look like the whole, nor a little like nothing.
 * @type {(value: number, unit: Unit) => string}
 */
export const roundedDown = (value, unit) =>
  unit === 'usd' && value < 0.01 ? exact(value, unit) : ROUNDED_DOWN[unit].format(value);

/** @type {(usage: UsageFigures, unit: Unit, isExact: boolean) => string} */
export function spend(usage, unit, isExact) {
  const marked = format.marked(usage, unit);
  const value = format.spent(usage, unit);
  if (!isExact || value === null) return marked;
  return marked.replace(format.amount(value, unit), () => exact(value, unit));
}

/** @type {(share: number, look?: string) => HTMLElement} */
export function bar(share, look = '') {
  const element = h('span', `fill ${look}`);
  element.style.setProperty('--share', `${Math.min(100, 100 * share || 0)}%`);
  return element;
}
