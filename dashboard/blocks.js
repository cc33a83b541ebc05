/** Turns events into elements, joining the pieces of a text and the parts of a tool call. */

import { h, inOrder } from './dom.js';
import { moment, words } from './format.js';
import { Markdown } from './markdown.js';

/** @import {Event as TaskEvent} from './types.js' */

/** A text is parsed anew whenever it grows. What it has beyond this is shown as it is. */
export const MARKDOWN_CHARACTERS = 100_000;

/**
 * Whether it can be in the midst of a text. The agent's log comes at any moment, and parts none.
 * @param {TaskEvent} event
 */
export const isWithinText = ({ kind }) => kind === 'text' || kind === 'log';

export class Blocks {
  element = h('div', 'blocks');
  /** @type {Map<number, Element>} What stands for each event that has a place of its own. */
  anchors = new Map();
  /** @type {Map<TaskEvent['call'], HTMLElement>} */
  #calls = new Map();
  /** @type {Prose | undefined} The text that the next piece belongs to. */
  #prose;
  #lacksStart;
  #outcome;

  /**
   * @param {boolean} lacksStart The events may begin in the midst of a text.
   * @param {Text} outcome Stands for `succeeded`, whose event knows nothing of the task's check.
   */
  constructor(lacksStart, outcome) {
    this.#outcome = outcome;
    this.#lacksStart = lacksStart;
  }

  /** @param {TaskEvent[]} events */
  add(events) {
    for (const event of events) {
      if (!isWithinText(event)) this.#endProse();
      this.#addOne(event);
    }
    this.#prose?.draw();
  }

  #endProse() {
    this.#prose?.draw();
    this.#prose = undefined;
    this.#lacksStart = false;
  }

  /** @param {TaskEvent} event */
  #addOne(event) {
    const { kind, text } = event;
    if (kind === 'text') {
      this.#prose ??= new Prose(this.element, !this.#lacksStart);
      this.anchors.set(event.cursor, this.#prose.add(text));
    } else if (kind === 'tool_output') {
      const call = this.#calls.get(event.call) ?? this.#addCall(event, 'output');
      (call.querySelector('pre') ?? call.appendChild(h('pre'))).append(inOrder(text));
    } else if (kind === 'tool_end') {
      this.#calls.get(event.call)?.setAttribute('data-end', text);
    } else if (kind === 'tool') {
      this.#addCall(event, text);
    } else if (kind === 'denied') {
      const call = this.#calls.get(event.call) ?? this.#addCall(event, text);
      call.dataset.denied = '';
      call.firstElementChild?.append(h('span', 'verdict', 'denied'));
    } else if (kind === 'sent') {
      this.#place(event, h('div', 'said sent', text));
    } else if (kind === 'asked' || kind === 'replied') {
      this.#place(event, h('div', 'said notice', `${kind}: ${text}`));
    } else if (kind === 'retry' || kind === 'notice') {
      this.#place(event, h('div', 'said notice', text));
    } else if (kind === 'state') {
      const state = text === 'succeeded' ? this.#outcome : words(text);
      this.#place(event, h('div', 'state', state, h('span', {}, moment(event.at))));
    } else {
      const last = this.element.lastElementChild;
      const isOpen = last?.className === `said ${kind}`;
      const block = isOpen ? last : this.element.appendChild(h('div', `said ${kind}`));
      this.anchors.set(event.cursor, block.appendChild(h('span', {}, text)));
    }
  }

  /** @type {(event: TaskEvent, label: string) => HTMLElement} */
  #addCall(event, label) {
    const [name, ...detail] = label.split(' ');
    const summary = h('summary', {}, h('strong', {}, name), h('span', 'detail', detail.join(' ')));
    const call = h('details', 'call', summary);
    if (event.call) this.#calls.set(event.call, call);
    return this.#place(event, call);
  }

  /** @type {(event: TaskEvent, block: HTMLElement) => HTMLElement} */
  #place(event, block) {
    this.anchors.set(event.cursor, block);
    return this.element.appendChild(block);
  }
}

/** One text of the agent's. */
class Prose {
  #markdown = new Markdown();
  #block = h('div', 'said text', this.#markdown.element);
  #source = '';
  #drawn = '';
  #isMarkdown;

  /**
   * @param {Element} parent
   * @param {boolean} hasStart Without its start, there is no telling code from prose.
   */
  constructor(parent, hasStart) {
    this.#isMarkdown = hasStart;
    parent.append(this.#block);
  }

  /**
   * Returns what stands for the piece.
   * @param {string} piece
   */
  add(piece) {
    this.#isMarkdown &&= this.#source.length < MARKDOWN_CHARACTERS;
    if (!this.#isMarkdown) return this.#block.appendChild(h('span', {}, piece));
    this.#source += piece;
    return this.#markdown.element;
  }

  draw() {
    if (this.#drawn !== this.#source) this.#markdown.show(this.#source);
    this.#drawn = this.#source;
  }
}
