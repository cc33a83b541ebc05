/** What becomes of a task's changes: applied, whole or in part, put on a branch, undone or discarded. */

import { get, post, Refusal, taskPath } from './api.js';
import { fill, h, redraw } from './dom.js';
import { FileChoice } from './file-choice.js';
import { plural } from './format.js';
import { action, prose } from './parts.js';

/** @import {Child} from './dom.js' */
/** @import {Applied, ApplyOptions, Changes, PastApply, TaskDetails} from './types.js' */

export class Decision {
  element = h('div', 'buttons decision');
  choice = new FileChoice(() => this.#draw());
  /** @type {TaskDetails | undefined} */
  #details;
  /** @type {PastApply | undefined} */
  #lastApply;
  #path;
  #outcome;

  /**
   * @param {string} id
   * @param {Element} outcome Where results, refusals and questions are shown.
   */
  constructor(id, outcome) {
    this.#path = taskPath(id);
    this.#outcome = outcome;
  }

  /** @param {TaskDetails} details */
  async update(details) {
    if (!details.changes || details.changes.in_place) return;
    const { applies } = await get(`${this.#path}/applies`);
    this.#details = details;
    this.#lastApply = applies.at(-1);
    this.#draw();
  }

  #draw() {
    const changes = this.#details?.changes;
    if (!changes) return;
    const { paths } = this.choice;
    redraw(this.element, [changes, this.#lastApply, paths], () => [
      this.#lastApply && this.#undoButton(this.#lastApply),
      ...(changes.decision ? [] : this.#openChoices(changes, paths)),
    ]);
  }

  /** @type {(changes: Changes, paths: string[] | undefined) => Child[]} */
  #openChoices({ files_changed, ignored, set_aside = [] }, paths) {
    const hasWork = files_changed > 0 || set_aside.length > 0;
    const isNoneChosen = paths?.length === 0;
    const label = paths ? `Apply ${plural(paths.length, 'file')}` : 'Apply';
    return [
      (hasWork || ignored.length > 0) && this.#button('Discard', () => this.#discard()),
      hasWork && !isNoneChosen && this.#button('To a branch…', async () => this.#branchForm()),
      files_changed > 0 && !isNoneChosen && this.#button(label, () => this.#apply({}), 'primary'),
    ];
  }

  /** @type {(label: string, work: () => Promise<Child>, look?: string) => HTMLElement} */
  #button(label, work, look) {
    return action(label, this.#outcome, work, look);
  }

  /** @param {PastApply} apply */
  #undoButton({ branch }) {
    const button = this.#button(branch ? 'Undo branch' : 'Undo', () => this.#apply({ undo: true }));
    button.title = branch
      ? `Delete ${branch}`
      : 'Take the last apply back, and keep your later edits';
    return button;
  }

  async #discard() {
    const loss = this.#lastApply ? 'applied or undone' : 'applied';
    const provider = this.#details?.task.provider;
    if (!confirm(`Discard what ${provider} changed? It cannot be ${loss} afterwards.`)) return;
    await post(`${this.#path}/discard`);
    return 'Discarded. The answer and the diff stay.';
  }

  /** @type {(name?: string, refusal?: string) => HTMLElement} */
  #branchForm(name = `errand/${this.#details?.task_id}`, refusal = '') {
    const make = () =>
      this.#apply({ branch: field.value.trim() }).catch((problem) =>
        this.#branchForm(field.value, problem.message),
      );
    const button = this.#button('Make the branch', make, 'primary');
    const keydown = (/** @type {KeyboardEvent} */ { key, repeat }) => {
      if (key === 'Enter' && !repeat) button.click();
      if (key === 'Escape') fill(this.#outcome, null);
    };
    const field = h('input', { value: name, 'aria-label': 'Branch', spellcheck: 'false', keydown });
    requestAnimationFrame(() => field.select());
    const text = refusal || "A new branch gets the agent's commits. Your files stay as they are.";
    return this.#question(text, field, button);
  }

  /**
   * Takes the files that are ticked now. Returns what it did, or the question that stands in the way.
   * @type {(options: ApplyOptions) => Promise<Child>}
   */
  async #apply(options) {
    const paths = options.undo ? undefined : this.choice.paths;
    // To the server, no paths would mean all of them.
    if (paths?.length === 0) return 'No file is ticked.';
    try {
      return report(await post(`${this.#path}/apply`, { ...options, paths }));
    } catch (refusal) {
      if (!(refusal instanceof Refusal)) throw refusal;
      const verb = options.undo ? 'Undo' : 'Apply';
      /** @type {(label: string, more: ApplyOptions) => HTMLElement} */
      const offer = (label, more) =>
        this.#question(
          refusal.message,
          this.#button(label, () => this.#apply({ ...options, ...more })),
        );
      if (refusal.code === 'needs_force') return offer(`${verb} all the same`, { force: true });
      if (refusal.code === 'apply_conflict' && !options.merge && !options.branch) {
        return offer(`${verb} with conflict markers`, { merge: true });
      }
      throw refusal;
    }
  }

  /** @type {(text: string, ...controls: HTMLElement[]) => HTMLElement} */
  #question(text, ...controls) {
    const close = h('button', { click: () => fill(this.#outcome, null) }, 'Leave it');
    const buttons = h('div', 'buttons', controls, close);
    return h('div', { class: 'notice question', role: 'alert' }, h('p', {}, prose(text)), buttons);
  }
}

/** @param {Applied} applied */
function report(applied) {
  const { merged, conflicts = [], other_branches = [], remaining, branch } = applied;
  /** @type {(names: string[], sentence: string) => string | false} */
  const naming = (names, sentence) => names.length > 0 && `${sentence}: ${names.join(', ')}.`;
  const sentences = [
    summary(applied),
    remaining && `That leaves ${plural(remaining, 'file')}.`,
    naming(
      merged,
      branch ? 'It also holds your uncommitted work in' : 'Your own edits were kept in',
    ),
    naming(conflicts, 'For you to settle'),
    naming(other_branches, 'The branches for what the agent set aside'),
  ];
  return sentences.filter(Boolean).join(' ');
}

/** @param {Applied} applied */
function summary({ files_changed, directory, branch, undone }) {
  const files = plural(files_changed, 'file');
  if (branch && undone) return `Deleted the branch ${branch} in ${directory}.`;
  if (branch) return `Put ${files} on the new branch ${branch} in ${directory}.`;
  return undone ? `Restored ${files} in ${directory}.` : `Applied ${files} to ${directory}.`;
}
