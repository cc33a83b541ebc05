/** Turns events into elements, joining the pieces of a text and the parts of a tool call. */

import { h } from './dom.js';
import { moment, words } from './format.js';

/** @import {Event as TaskEvent} from './types.js' */

export class Blocks {
  element = h('div', 'blocks');
  /** @type {Map<number, Element>} What stands for each event that has a place of its own. */
  anchors = new Map();
  /** @type {Map<TaskEvent['call'], HTMLElement>} */
  #calls = new Map();

  /** @param {TaskEvent} event */
  add(event) {
    const { kind, text } = event;
    if (kind === 'tool_output') {
      const call = this.#calls.get(event.call) ?? this.#addCall(event, 'output');
      (call.querySelector('pre') ?? call.appendChild(h('pre'))).append(text);
    } else if (kind === 'tool_end') {
      this.#calls.get(event.call)?.setAttribute('data-end', text);
    } else if (kind === 'tool') {
      this.#addCall(event, text);
    } else if (kind === 'denied') {
      const call = this.#calls.get(event.call) ?? this.#addCall(event, text);
      call.dataset.denied = '';
      call.firstElementChild?.append(h('span', 'verdict', 'denied'));
    } else if (['asked', 'replied', 'sent'].includes(kind)) {
      this.#place(event, h('div', 'said notice', `${words(kind)}: ${text}`));
    } else if (kind === 'retry') {
      this.#place(event, h('div', 'said notice', text));
    } else if (kind === 'state') {
      this.#place(event, h('div', 'state', words(text), h('span', {}, moment(event.at))));
    } else {
      const last = this.element.lastElementChild;
      const isOpen = last?.className === `said ${kind}` && kind !== 'notice';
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
