/** What a waiting agent asks of the person. One request shows at a time, so its buttons are in view. */

import { post, taskPath } from './api.js';
import { fill, h, redraw } from './dom.js';
import { action, clock } from './parts.js';

/** @import {Child} from './dom.js' */
/** @import {Pending, Task} from './types.js' */
/** @typedef {(to: string, body?: object) => Promise<void>} Send */

export class Requests {
  #pager = h('div', 'pager');
  #outcome = h('div');
  element = h('div', 'requests', this.#outcome, this.#pager);
  /** @type {Map<string, HTMLElement>} A box lasts as long as its request, with what was entered. */
  #boxes = new Map();
  #shown = '';
  /** The person has just replied, so the keyboard goes on to the next request. */
  #passesFocus = false;

  /** @type {(task: Task, pending: Pending[]) => void} */
  update(task, pending) {
    for (const [id, box] of this.#boxes) {
      if (pending.some(({ request_id }) => request_id === id)) continue;
      box.remove();
      this.#boxes.delete(id);
    }
    /** @type {Send} */
    const send = async (to, body) => {
      this.#passesFocus = true;
      await post(`${taskPath(task.task_id)}/${to}`, body);
    };
    for (const request of pending.filter(({ request_id }) => !this.#boxes.has(request_id))) {
      const box = requestBox(task, request, send, this.#outcome);
      this.#boxes.set(request.request_id, this.element.appendChild(box));
    }
    this.#show(this.#boxes.has(this.#shown) ? this.#shown : (pending[0]?.request_id ?? ''));
  }

  /** @param {string} id */
  #show(id) {
    this.#shown = id;
    for (const [each, box] of this.#boxes) box.hidden = each !== id;
    const ids = [...this.#boxes.keys()];
    const next = () => {
      const all = [...this.#boxes.keys()];
      this.#show(all[(all.indexOf(this.#shown) + 1) % all.length]);
    };
    redraw(this.#pager, ids.length > 1, () =>
      ids.length > 1 ? [h('span', 'muted'), h('button', { click: next }, 'Next request')] : null,
    );
    const count = this.#pager.firstElementChild;
    if (count) fill(count, `${ids.indexOf(id) + 1} of ${ids.length}`);
    if (this.#passesFocus && id && document.activeElement === document.body) {
      this.#boxes.get(id)?.querySelector('pre')?.focus();
      this.#passesFocus = false;
    }
  }
}

/** @type {(task: Task, request: Pending, send: Send, outcome: Element) => HTMLElement} */
function requestBox({ provider }, request, send, outcome) {
  const { request_id, kind, tool, detail, expires_at } = request;
  const decide = (/** @type {string} */ verdict) => () => send(`requests/${request_id}/${verdict}`);
  /** @type {(title: string, choices: Child, ...controls: Child[]) => HTMLElement} */
  const box = (title, choices, ...controls) => {
    // Outside the alert, or a screen reader would announce every second.
    const left = h('span', 'muted left', clock(expires_at, 'countdown'), ' left');
    return h(
      'div',
      { class: 'notice request', 'data-kind': kind },
      h('header', 'row', h('strong', { class: 'grow', role: 'alert' }, title), left),
      askedView(detail, choices),
      h('div', 'buttons', controls),
    );
  };
  if (kind === 'permission') {
    const deny = action('Deny', outcome, decide('deny'));
    const approve = action('Approve', outcome, decide('approve'), 'primary');
    return box(`${provider} asks to use ${tool}`, null, deny, approve);
  }

  const { choices, own, answer } = answerFields(request);
  const reply = async () =>
    answer() ? send('send', { message: answer(), request_id }) : 'Choose or write an answer first.';
  const submit = action('Answer', outcome, reply, 'primary');
  const element = box(
    `${provider} asks`,
    choices,
    own,
    action('Skip', outcome, decide('deny')),
    submit,
  );
  element.addEventListener('keydown', ({ key, target, repeat, isComposing }) => {
    const isInField = target instanceof HTMLInputElement;
    if (key === 'Enter' && isInField && !repeat && !isComposing) submit.click();
  });
  return element;
}

/**
 * Says so while its end is out of view. Not every system shows a scroll bar, and the rest must not
 * be approved unnoticed.
 * @type {(detail: string, choices: Child) => HTMLElement}
 */
function askedView(detail, choices) {
  const end = h('div');
  const more = h('div', { class: 'more-below', hidden: true }, h('span', 'tag', '↓ More below'));
  const view = h('div', 'asked', h('pre', { tabindex: '0' }, detail), choices, end, more);
  const mark = (/** @type {IntersectionObserverEntry[]} */ sightings) => {
    more.hidden = sightings[sightings.length - 1].isIntersecting;
  };
  // Scroll positions have fractions.
  new IntersectionObserver(mark, { root: view, rootMargin: '2px' }).observe(end);
  return view;
}

/** @param {Pending} request */
function answerFields({ request_id, options, option_descriptions = [], multi_select }) {
  const type = multi_select ? 'checkbox' : 'radio';
  const boxes = options.map((value) => h('input', { type, name: request_id, value }));
  const placeholder = options.length ? 'Another answer' : 'Your answer';
  const own = h('input', { class: 'grow', 'aria-label': 'Your answer', placeholder });
  const option = (/** @type {HTMLInputElement} */ box, /** @type {number} */ at) => {
    const description = h('span', 'muted', option_descriptions[at]);
    return h('label', 'option', box, h('span', {}, h('strong', {}, box.value), description));
  };
  const label = multi_select ? 'Choose any' : 'Choose one';
  const choices = h(
    'div',
    { class: 'options', role: 'group', 'aria-label': label },
    boxes.map(option),
  );
  if (!multi_select) {
    // There is one answer, and the page shows which.
    choices.addEventListener('change', () => {
      own.value = '';
    });
    own.addEventListener('input', () => {
      for (const box of boxes) box.checked = false;
    });
  }
  const answer = () => {
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    return [...chosen, own.value.trim()].filter(Boolean).join(', ');
  };
  return { choices, own, answer };
}
