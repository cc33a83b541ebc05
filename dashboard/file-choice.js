/** Which of a task's files the person wants applied. At first that is all of them. */

import { h } from './dom.js';

/** @import {FileDiff} from './patch.js' */

export class FileChoice {
  /** @type {FileDiff[]} */
  #all = [];
  /** @type {Set<string>} */
  #leftOut = new Set();
  /** @type {Map<HTMLInputElement, string[]>} Each box, and the files that it stands for. */
  #boxes = new Map();
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** `undefined` is all of them. */
  get files() {
    return this.#leftOut.size
      ? this.#all.filter(({ path }) => !this.#leftOut.has(path))
      : undefined;
  }

  /**
   * Begins with a new list of files. What was left out stays so, unless all the others have gone.
   * @param {FileDiff[]} files
   */
  offer(files) {
    const paths = new Set(files.map(({ path }) => path));
    const haveSomeGone = files.length < this.#all.length;
    this.#all = files;
    this.#leftOut = new Set([...this.#leftOut].filter((path) => paths.has(path)));
    if (haveSomeGone && this.#leftOut.size === paths.size) this.#leftOut.clear();
    this.#boxes.clear();
    this.#onChange();
  }

  /** @type {(label: string, paths: string[]) => HTMLElement} */
  box(label, paths) {
    const change = () => {
      for (const path of paths) {
        if (box.checked) this.#leftOut.delete(path);
        else this.#leftOut.add(path);
      }
      for (const each of this.#boxes.keys()) this.#tick(each);
      this.#onChange();
    };
    const box = h('input', { type: 'checkbox', 'aria-label': label, change });
    this.#boxes.set(box, paths);
    this.#tick(box);
    return box;
  }

  /** @param {HTMLInputElement} box */
  #tick(box) {
    const isLeftOut = (this.#boxes.get(box) ?? []).map((path) => this.#leftOut.has(path));
    box.checked = !isLeftOut.includes(true);
    box.indeterminate = !box.checked && isLeftOut.includes(false);
  }
}
