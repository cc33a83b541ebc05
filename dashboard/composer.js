/** The box in which a person steers a running task, or follows up on one that has ended. */

import { get, post, Refusal, taskPath } from './api.js';
import { h, redraw } from './dom.js';
import { action } from './parts.js';
import { laterTurns } from './relatives.js';
import { isSettling } from './settling.js';

/** @import {Child} from './dom.js' */
/** @import {Relation} from './relatives.js' */
/** @import {Providers, Request as TaskRequest, Task, TaskOptions} from './types.js' */

/**
 * The turn on whose page the person goes on typing, and the box that they come from.
 * @type {{to: string, from: Composer} | undefined}
 */
let handover;

export class Composer {
  #text = h('textarea', {
    rows: '1',
    'aria-label': 'Message',
    input: () => this.#keepDraft(),
    keydown: (event) => this.#onKey(event),
  });
  #controls = h('div', 'buttons');
  #outcome = h('div');
  #latestTurn = h('p', 'muted latest-turn');
  #entry = h('div', 'entry', this.#text, this.#controls);
  element = h(
    'div',
    { class: 'composer', hidden: true },
    this.#outcome,
    this.#latestTurn,
    this.#entry,
  );
  /** @type {HTMLElement | undefined} What Enter presses. */
  #send;
  #id;

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
    this.#text.value = sessionStorage.getItem(this.#draftKey) ?? '';
    if (handover?.to === id) this.#takeOver(handover.from);
    handover = undefined;
  }

  /** @type {(task: Task, options: TaskOptions, relation: Relation) => void} */
  update(task, options, relation) {
    const latest = laterTurns(relation).at(-1)?.task_id;
    this.element.hidden = false;
    redraw(this.#latestTurn, latest, () => (latest ? this.#pointTo(latest) : null));
    redraw(this.#controls, [task.finished_at, !latest], () =>
      task.finished_at ? this.#followUp(task, options, !latest) : this.#steering(task),
    );
  }

  /**
   * It does not wait for the task to load, since keys that miss the box are shortcuts.
   * @param {Composer} earlier
   */
  #takeOver(earlier) {
    this.#text.value = [this.#text.value, earlier.#text.value].filter(Boolean).join('\n');
    this.#keepDraft();
    sessionStorage.removeItem(earlier.#draftKey);
    this.#text.dataset.takesFocus = '';
    this.element.hidden = false;
  }

  /** @param {string} id */
  #handOverTo(id) {
    handover = { to: id, from: this };
  }

  /** @type {(latest: string) => Child[]} */
  #pointTo(latest) {
    const attributes = { href: `#/${taskPath(latest)}`, click: () => this.#handOverTo(latest) };
    return ['The conversation has gone on. ', h('a', attributes, 'Write in the latest turn')];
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
    // A task may end in the midst of a message, and Send then turns into Follow up.
    if (this.#send && !isSettling(this.#send)) this.#send.click();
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
        keep: await shouldKeep(task),
        // These hold for one turn, and the person has no other way to give them again here.
        approvals: options.approvals,
        cap: options.cap,
        timeout: options.timeout,
      };
      const { task_id } = await post('tasks', request);
      this.#handOverTo(task_id);
      location.assign(`#/${taskPath(task_id)}`);
    };
    this.#text.placeholder = isLatest
      ? `Follow up with ${task.provider}…`
      : 'Branch off from this turn…';
    this.#send = this.#button(isLatest ? 'Follow up' : 'Fork', start, 'primary');
    return [access, this.#send];
  }
}

/**
 * Whether the next turn begins a conversation. Otherwise every later turn would be replayed too.
 * @param {Task} task
 */
async function shouldKeep({ conversation_id, provider }) {
  if (conversation_id) return false;
  /** @type {Providers} */
  const { providers } = await get('providers');
  return providers.some(
    ({ name, keeps_conversations }) => name === provider && keeps_conversations,
  );
}
