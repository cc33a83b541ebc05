/** What a task changed: its check, what it has beside its diff, and the diff. */

import { file } from './api.js';
import { diffView } from './diff-view.js';
import { h, redraw } from './dom.js';
import { checkBadge, empty, problemBox } from './parts.js';
import { parsePatch } from './patch.js';

/** @import {Problem} from './api.js' */
/** @import {FileChoice} from './file-choice.js' */
/** @import {FileDiff} from './patch.js' */
/** @import {Changes, Check, TaskDetails} from './types.js' */

/** The diff is against the person's files, which they may have edited whenever they come back. */
let timesFocused = 0;
addEventListener('focus', () => {
  timesFocused += 1;
});

export class ChangesView {
  element = h('div', 'pane');
  /** What the last diff was asked for. */
  #askedFor = '';
  #choice;

  /** @param {FileChoice} choice */
  constructor(choice) {
    this.#choice = choice;
  }

  /** @param {TaskDetails} details */
  async update({ task, changes, check }) {
    if (!task.finished_at) {
      const note = 'The diff is taken when the agent stops.';
      return redraw(this.element, null, () => empty('Still working', note));
    }
    const wanted = JSON.stringify([changes, timesFocused]);
    if (wanted === this.#askedFor) return;
    this.#askedFor = wanted;
    /** @type {string | Problem} */
    const diff = await file(task.task_id, 'diff')
      .then((response) => response.text())
      .catch((problem) => problem);
    if (wanted !== this.#askedFor) return;
    redraw(this.element, [changes, diff], () =>
      h(
        'div',
        { class: 'changes', tabindex: '0', role: 'region', 'aria-label': 'Changes' },
        check && checkView(check),
        changes && remarks(changes),
        typeof diff === 'string'
          ? filesView(parsePatch(diff), changes, this.#choice)
          : problemBox(diff),
      ),
    );
  }
}

/** @param {Check} check */
function checkView(check) {
  const command = h('span', 'file-title', h('code', {}, check.command));
  const summary = h('summary', 'file-name', command, checkBadge(check));
  const cut = check.truncated && h('p', 'muted', 'The start of the output is not shown.');
  const output = h('pre', {}, cut, check.output || 'No output.');
  const open = check.state === 'failed' || check.state === 'timed_out';
  return h('details', { class: 'file', open }, summary, h('div', 'output', output));
}

/** @param {Changes} changes */
function remarks({ conflicts, ignored, set_aside, left_out, truncated }) {
  /** @type {[string, string[] | undefined][]} */
  const lists = [
    ['In conflict with your files', conflicts],
    ['Ignored by git, and never applied', ignored],
    ['Set aside by the agent, so only a branch gets it', set_aside],
    ["Left out of the task's copy", left_out],
  ];
  const more = truncated ? ' (the list may be longer)' : '';
  return lists.map(([remark, names]) =>
    names?.length ? h('div', 'notice', `${remark}: ${names.join(', ')}${more}`) : null,
  );
}

/** @type {(files: FileDiff[], changes: Changes | null | undefined, choice: FileChoice) => Node[]} */
function filesView(files, changes, choice) {
  const paths = files.map(({ path }) => path);
  choice.offer(files);
  if (!files.length) {
    const why = changes?.ignored.length
      ? 'changed only ignored files'
      : 'left every file as it was';
    return [empty('No changes', `The agent ${why}.`)];
  }
  const lines = files.reduce((sum, diff) => sum + diff.added + diff.removed, 0);
  const isCut =
    changes && (files.length < changes.files_changed || lines < changes.added + changes.removed);
  const warning = h('div', 'notice', 'The diff is too large to show whole. Apply takes all of it.');
  const canChoose = changes && !changes.decision && !changes.in_place && files.length > 1;
  return [
    ...(isCut ? [warning] : []),
    ...(canChoose ? [h('label', 'all-files', choice.box('All files', paths), 'All files')] : []),
    ...diffView(files, (path) => canChoose && choice.box(`Apply ${path}`, [path])),
  ];
}
