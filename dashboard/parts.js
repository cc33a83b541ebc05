/** Small pieces that several views show. */

import { fill, h } from './dom.js';
import * as format from './format.js';

/** @import {Problem} from './api.js' */
/** @import {Child} from './dom.js' */
/** @import {Check, Task} from './types.js' */

/** @param {string} state */
export const stateDot = (state) => h('span', { class: 'dot', 'data-state': state });

/** @param {string} state */
export const badge = (state) =>
  h('span', { class: 'badge', 'data-state': state }, stateDot(state), format.words(state));

/** @param {Check} check */
export const checkBadge = ({ state, exit_code }) =>
  h('span', 'row', badge(state), Boolean(exit_code) && h('span', 'muted', `exit ${exit_code}`));

/** @param {{added: number, removed: number}} size */
export const diffSize = ({ added, removed }) =>
  h('span', 'size', h('span', 'plus', `+${added}`), ' ', h('span', 'minus', `−${removed}`));

/**
 * errand's own words, in which backticks mark commands.
 * @param {string} text
 */
export const prose = (text) =>
  text.split('`').map((part, at) => (at % 2 ? h('code', {}, part) : part));

/** @param {Problem} problem */
export const problemBox = ({ code, message, hint = '' }) =>
  h(
    'div',
    { class: 'notice problem', role: 'alert', 'data-code': code },
    h('strong', {}, format.words(code)),
    h('p', {}, message),
    h('p', 'muted', prose(hint)),
  );

/** @type {(title: string, text: string, ...more: Child[]) => HTMLElement} */
export const empty = (title, text, ...more) =>
  h('div', 'empty', h('h2', {}, title), h('p', 'muted', prose(text)), more);

/**
 * Names and values, leaving out the empty ones.
 * @param {[string, Child | Child[]][]} pairs
 */
export const facts = (pairs) =>
  h(
    'dl',
    'facts',
    pairs.flatMap(([name, value]) => (value ? [h('dt', {}, name), h('dd', {}, value)] : [])),
  );

/**
 * The time since a moment, which `tick` keeps current.
 * @param {string} since
 * @param {'duration' | 'age'} style
 */
export function clock(since, style) {
  const element = h('time', { datetime: since, 'data-clock': style, title: format.moment(since) });
  setClock(element);
  return element;
}

export function tick() {
  document.querySelectorAll('time').forEach(setClock);
}

/** @param {HTMLTimeElement} element */
function setClock(element) {
  const show = element.dataset.clock === 'age' ? format.age : format.duration;
  const text = show(Date.now() - Date.parse(element.dateTime));
  if (element.textContent !== text) element.textContent = text;
}

/** @param {Task} task */
export function took({ started_at, finished_at }) {
  if (!started_at) return null;
  if (!finished_at) return clock(started_at, 'duration');
  const ms = Date.parse(finished_at) - Date.parse(started_at);
  return ms < 10_000 ? `${(ms / 1000).toFixed(1)}s` : format.duration(ms);
}

/**
 * A button that is disabled while its work runs. What the work returns, or its refusal, is shown
 * in `outcome`.
 * @param {string} label
 * @param {Element} outcome
 * @param {() => Promise<string | undefined>} work
 */
export function action(label, outcome, work, look = '') {
  const click = async () => {
    button.disabled = true;
    const done = (/** @type {string | undefined} */ text) =>
      text && h('div', { class: 'notice', role: 'status' }, text);
    fill(outcome, await work().then(done, problemBox));
    button.disabled = false;
  };
  const button = h('button', { type: 'button', class: look, click }, label);
  return button;
}

/**
 * One choice among a few. Radio buttons bring the keyboard's behaviour with them.
 * @template {string} Value
 * @param {string} name
 * @param {Record<Value, string>} labels
 * @param {NoInfer<Value>} chosen
 * @param {(value: Value) => unknown} [choose]
 */
export function segments(name, labels, chosen, choose) {
  const segment = (/** @type {Value} */ value) => {
    const change = () => choose?.(value);
    const input = h('input', { type: 'radio', name, checked: value === chosen, change });
    input.value = value;
    return h('label', 'segment', input, labels[value]);
  };
  const values = /** @type {Value[]} */ (Object.keys(labels));
  return h(
    'div',
    { class: 'segments', role: 'radiogroup', 'aria-label': name },
    values.map(segment),
  );
}
