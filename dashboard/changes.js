/** What a task changed: its check, what it has beside its diff, and the diff. */

import { file } from './api.js';
import { diffView } from './diff-view.js';
import { h } from './dom.js';
import { checkBadge, empty, problemBox } from './parts.js';
import { parsePatch } from './patch.js';

/** @import {FileChoice} from './file-choice.js' */
/** @import {FileDiff} from './patch.js' */
/** @import {Changes, Check, TaskDetails} from './types.js' */

/**
 * What the view depends on.
 * @param {TaskDetails} details
 */
export const changesKey = ({ task, changes }) => [task.finished_at, changes];

/** @type {(details: TaskDetails, choice: FileChoice) => HTMLElement} */
export function changesView({ task, changes, check }, choice) {
  if (!task.finished_at) return empty('Still working', 'The diff is taken when the agent stops.');
  const view = h(
    'div',
    { class: 'changes', tabindex: '0', role: 'region', 'aria-label': 'Changes' },
    check && checkView(check),
    changes && remarks(changes),
  );
  file(task.task_id, 'diff')
    .then(async (response) => filesView(parsePatch(await response.text()), changes, choice))
    .catch((problem) => [problemBox(problem)])
    .then((parts) => view.append(...parts));
  return view;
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
  choice.offer(paths);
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
