/** The box in which a person steers a running task, or follows up on one that has ended. */

import { post, Refusal, taskPath } from './api.js';
import { h, redraw } from './dom.js';
import { action } from './parts.js';
import { laterTurn } from './turns.js';

/** @import {Child} from './dom.js' */
/** @import {Request as TaskRequest, Task, TaskOptions} from './types.js' */

/** The follow-up that was just sent, on whose page the person goes on typing. */
let justStarted = '';

export class Composer {
  #text = h('textarea', {
    rows: '1',
    'aria-label': 'Message',
    input: () => this.#keepDraft(),
    keydown: (event) => this.#onKey(event),
  });
  #controls = h('div', 'buttons');
  #outcome = h('div');
  element = h('div', 'composer', this.#outcome, h('div', 'entry', this.#text, this.#controls));
  /** @type {HTMLElement | undefined} What Enter presses. */
  #send;
  #id;

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
    this.#text.value = sessionStorage.getItem(this.#draftKey) ?? '';
  }

  /** @type {(task: Task, options: TaskOptions, related: Task[]) => void} */
  update(task, options, related) {
    const isLatest = !laterTurn(task, related);
    redraw(this.#controls, [task.finished_at, isLatest], () =>
      task.finished_at ? this.#followUp(task, options, isLatest) : this.#steering(task),
    );
    if (justStarted !== this.#id) return;
    justStarted = '';
    this.#text.focus();
  }

  get #draftKey() {
    return `errand-message-${this.#id}`;
  }

  #keepDraft() {
    if (this.#text.value) sessionStorage.setItem(this.#draftKey, this.#text.value);
    else sessionStorage.removeItem(this.#draftKey);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.key === 'Escape') this.#text.blur();
    // A phone's keyboard has no Shift+Enter for a new line.
    const isNewLine = event.shiftKey || matchMedia('(pointer: coarse)').matches;
    if (event.key !== 'Enter' || isNewLine || event.isComposing) return;
    event.preventDefault();
    this.#send?.click();
  }

  /**
   * The text leaves the box only once it has been taken.
   * @type {(label: string, send: (text: string) => Promise<void>, look?: string) => HTMLElement}
   */
  #button(label, send, look) {
    const work = async () => {
      const text = this.#text.value;
      if (!text.trim()) return this.#text.focus();
      try {
        await send(text);
      } catch (refusal) {
        if (!(refusal instanceof Refusal && refusal.code === 'too_late')) throw refusal;
        return 'The agent had finished, and did not get this. You can send it as a follow-up.';
      }
      this.#text.value = this.#text.value.replace(text, '');
      this.#keepDraft();
    };
    return action(label, this.#outcome, work, look);
  }

  /** @type {(task: Task) => Child[]} */
  #steering({ provider }) {
    const steer = (/** @type {boolean} */ interrupt) => (/** @type {string} */ message) =>
      post(`${taskPath(this.#id)}/send`, { message, interrupt });
    this.#text.placeholder = `Steer ${provider}…`;
    const interrupt = this.#button('Interrupt', steer(true));
    interrupt.title = 'Stop what the agent is doing, and then send this';
    this.#send = this.#button('Send', steer(false), 'primary');
    return [interrupt, this.#send];
  }

  /** @type {(task: Task, options: TaskOptions, isLatest: boolean) => Child[]} */
  #followUp(task, options, isLatest) {
    const level = (/** @type {string} */ name) =>
      h('option', { value: name, selected: name === task.access }, name);
    const levels = task.cwd ? ['none', 'read', 'write'] : [task.access];
    const access = h('select', { 'aria-label': 'Access', title: 'Access' }, levels.map(level));
    const start = async (/** @type {string} */ prompt) => {
      const chosen = /** @type {Task['access']} */ (access.value);
      /** @type {TaskRequest} */
      const request = {
        prompt,
        [isLatest ? 'continue_from' : 'fork']: this.#id,
        access: chosen,
        // These hold for one turn, and the person has no other way to give them again here.
        approvals: options.approvals,
        cap: options.cap,
        timeout: options.timeout,
      };
      justStarted = (await post('tasks', request)).task_id;
      location.assign(`#/${taskPath(justStarted)}`);
    };
    this.#text.placeholder = isLatest
      ? `Follow up with ${task.provider}…`
      : 'Branch off from this turn…';
    this.#send = this.#button(isLatest ? 'Follow up' : 'Fork', start, 'primary');
    return [access, this.#send];
  }
}
