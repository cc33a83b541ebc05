/** Small pieces that several views show. */

import { fill, h } from './dom.js';
import * as format from './format.js';
import { serverNow } from './server-clock.js';
import { guard } from './settling.js';

/** @import {Problem} from './api.js' */
/** @import {Child} from './dom.js' */
/** @import {Check, Task} from './types.js' */

/** @param {string} state */
export const stateDot = (state) => h('span', { class: 'dot', 'data-state': state });

/** @param {string} state */
export const badge = (state, label = state) =>
  h('span', { class: 'badge', 'data-state': state }, stateDot(state), format.words(label));

/**
 * Work that has not passed its check must not read as a success.
 * @param {Task} task
 */
export function outcomeOf({ state, check_state }) {
  const hasFailedCheck = state === 'succeeded' && check_state && check_state !== 'passed';
  if (hasFailedCheck) return { look: 'failed', label: format.words(`check ${check_state}`) };
  return { look: state, label: format.words(state) };
}

/** @param {Task} task */
export function outcomeBadge(task) {
  const { look, label } = outcomeOf(task);
  return badge(look, label);
}

/** @param {Check} check */
export function checkBadge({ state, exit_code, tries = 0 }) {
  const notes = [exit_code && `exit ${exit_code}`, tries > 1 && `try ${tries}`].filter(Boolean);
  return h('span', 'row', badge(state), h('span', 'muted', notes.join(', ')));
}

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

/**
 * Returns the element at once, and fills it with what is loaded, or with why that failed.
 * @type {(element: HTMLElement, load: () => Promise<Child | Child[]>) => HTMLElement}
 */
export function onceLoaded(element, load) {
  load()
    .catch(problemBox)
    .then((shown) => fill(element, shown));
  return element;
}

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

const CLOCKS = {
  duration: format.duration,
  age: format.age,
  countdown: (/** @type {number} */ ms) => format.duration(-ms),
};

/**
 * The time since a moment or until it, which `tick` keeps current.
 * @param {string} since
 * @param {keyof typeof CLOCKS} style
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
  const show = CLOCKS[/** @type {keyof typeof CLOCKS} */ (element.dataset.clock)];
  const text = show(serverNow() - Date.parse(element.dateTime));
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
 * A button that does something. It takes no click while it is new in its place, or while its work
 * runs. What the work returns, or its refusal, is shown in `outcome`.
 * @param {string} label
 * @param {Element} outcome
 * @param {() => Promise<Child | void>} work
 */
export function action(label, outcome, work, look = '') {
  const click = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = 'true';
    const result = await work().catch(problemBox);
    const isText = result && typeof result === 'string';
    fill(outcome, isText ? h('div', { class: 'notice', role: 'status' }, result) : result || null);
    button.ariaBusy = null;
  };
  const button = h('button', { type: 'button', class: look, click }, label);
  return guard(button);
}

const COPIED_MS = 1500;

/** @type {(label: string, text: () => Promise<string>) => HTMLElement} */
export function copyButton(label, text) {
  const click = async () => {
    // Safari allows a copy only if it begins within the click.
    const blob = text().then((all) => new Blob([all], { type: 'text/plain' }));
    const copied = navigator.clipboard.write([new ClipboardItem({ 'text/plain': blob })]);
    button.dataset.result = await copied.then(
      () => 'Copied',
      () => 'Failed',
    );
    setTimeout(() => delete button.dataset.result, COPIED_MS);
  };
  const button = h('button', { type: 'button', class: 'copy', click }, label);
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
