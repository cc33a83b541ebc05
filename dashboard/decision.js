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
  /** @type {HTMLElement | undefined} The last question that was put. */
  #asked;
  #path;
  #outcome;
  #onDecided;

  /**
   * @param {string} id
   * @param {Element} outcome Where results, refusals and questions are shown.
   * @param {() => void} onDecided
   */
  constructor(id, outcome, onDecided) {
    this.#onDecided = onDecided;
    this.#path = taskPath(id);
    this.#outcome = outcome;
  }

  /** @param {TaskDetails} details */
  async update(details) {
    if (!details.changes || details.changes.in_place) return;
    const { applies } = await get(`${this.#path}/applies`);
    const before = this.#standing;
    this.#details = details;
    this.#lastApply = applies.at(-1);
    // A decision that was made elsewhere leaves the question without a subject.
    if (this.#standing !== before) this.#asked?.remove();
    this.#draw();
  }

  get #standing() {
    return JSON.stringify([this.#details?.changes?.decision, this.#lastApply]);
  }

  #draw() {
    const changes = this.#details?.changes;
    if (!changes) return;
    const chosen = this.choice.files?.length;
    redraw(this.element, [changes, this.#lastApply, chosen], () => [
      this.#lastApply && this.#undoButton(this.#lastApply),
      ...(changes.decision ? [] : this.#openChoices(changes, chosen)),
    ]);
  }

  /** @type {(changes: Changes, chosen: number | undefined) => Child[]} */
  #openChoices({ files_changed, ignored, set_aside = [] }, chosen) {
    const hasWork = files_changed > 0 || set_aside.length > 0;
    const isNoneChosen = chosen === 0;
    const label = chosen ? `Apply ${plural(chosen, 'file')}` : 'Apply';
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
    this.#onDecided();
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
    const files = options.undo ? undefined : this.choice.files;
    const paths = files?.flatMap(({ path, oldPath }) => (oldPath ? [oldPath, path] : [path]));
    // To the server, no paths would mean all of them.
    if (paths?.length === 0) return 'No file is ticked.';
    try {
      const applied = await post(`${this.#path}/apply?path_form=listed`, { ...options, paths });
      this.#onDecided();
      return report(applied);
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
      const isAboutBranch = options.undo ? this.#lastApply?.branch : options.branch;
      if (refusal.code === 'apply_conflict' && !options.merge && !isAboutBranch) {
        return offer(`${verb} with conflict markers`, { merge: true });
      }
      throw refusal;
    }
  }

  /** @type {(text: string, ...controls: HTMLElement[]) => HTMLElement} */
  #question(text, ...controls) {
    const close = h('button', { click: () => fill(this.#outcome, null) }, 'Leave it');
    const buttons = h('div', 'buttons', controls, close);
    const words = h('p', {}, prose(text));
    this.#asked = h('div', { class: 'notice question', role: 'alert' }, words, buttons);
    return this.#asked;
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
