/** What a task changed: its check, and its diff file by file. */

import { file } from './api.js';
import { h, inPortions } from './dom.js';
import { checkBadge, diffSize, empty, problemBox } from './parts.js';

/** @import {Changes, Check, TaskDetails} from './types.js' */

/**
 * @typedef {{kind: string, before?: number, after?: number, text: string}} Line
 * @typedef {{name: string, notes: string[], lines: Line[], added: number, removed: number}} FileDiff
 */

const FILES_AT_ONCE = 100;
const LINES_AT_ONCE = 1000;
/** Files start open until this many lines are drawn. */
const OPEN_LINES = 3000;

/** @param {TaskDetails} details */
export function changesView({ task, changes, check }) {
  if (!task.finished_at) return empty('Still working', 'The diff is taken when the agent stops.');
  /** @type {(remark: string, names?: string[]) => HTMLElement | null} */
  const notice = (remark, names) =>
    names?.length ? h('div', 'notice', `${remark}: ${names.join(', ')}`) : null;
  const view = h(
    'div',
    { class: 'changes', tabindex: '0', role: 'region', 'aria-label': 'Changes' },
    check && checkView(check),
    notice('In conflict with your files', changes?.conflicts),
    notice('Ignored by git, and never applied', changes?.ignored),
    notice('Set aside by the agent, so only `errand apply --branch` takes it', changes?.set_aside),
    notice("Left out of the task's copy", changes?.left_out),
  );
  file(task.task_id, 'diff')
    .then(async (response) => diffView(parse(await response.text()), changes))
    .catch((problem) => [problemBox(problem)])
    .then((parts) => view.append(...parts));
  return view;
}

/** @param {Check} check */
function checkView(check) {
  const summary = h('summary', 'file-name', h('code', {}, check.command), checkBadge(check));
  const open = check.state === 'failed';
  return h('details', { class: 'file', open }, summary, h('pre', {}, check.output || 'No output.'));
}

/** @type {(files: FileDiff[], changes: Changes | null | undefined) => Node[]} */
function diffView(files, changes) {
  if (!files.length) return [empty('No changes', 'The agent left every file as it was.')];
  const lines = files.reduce((sum, diff) => sum + diff.added + diff.removed, 0);
  const isCut =
    changes && (files.length < changes.files_changed || lines < changes.added + changes.removed);
  const warning = h('div', 'notice', 'The diff is too large to show whole. Apply takes all of it.');
  let room = OPEN_LINES;
  const views = inPortions(files, FILES_AT_ONCE, (diff) => {
    room -= Math.min(diff.lines.length, LINES_AT_ONCE);
    const notes = diff.notes.map((note) => h('span', 'tag', note));
    const summary = h('summary', 'file-name', h('code', {}, diff.name), notes, diffSize(diff));
    const element = h('details', { class: 'file', open: room >= 0 }, summary);
    const draw = () =>
      element.append(h('div', 'code', inPortions(diff.lines, LINES_AT_ONCE, lineView)));
    element.addEventListener('toggle', draw, { once: true });
    return element;
  });
  return isCut ? [warning, ...views] : views;
}

/** @param {Line} line */
function lineView({ kind, before, after, text }) {
  const number = (/** @type {number | undefined} */ value) => h('i', {}, value?.toString());
  return h('div', `line ${kind}`, number(before), number(after), h('span', 'text', text));
}

/** @param {string} patch As git writes it. */
function parse(patch) {
  /** @type {FileDiff[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const text of patch.split('\n')) {
    const current = files.at(-1);
    const hunk = text.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (text.startsWith('diff --git ')) {
      // The name comes twice, unless a `rename` line follows to tell the two apart.
      const names = text.slice('diff --git '.length);
      const name = names.slice((names.length + 1) / 2).replace(/^("?)b\//, '$1');
      files.push({ name, notes: [], lines: [], added: 0, removed: 0 });
      continue;
    }
    if (!current || !text) continue;
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      current.lines.push({ kind: 'hunk', text });
    } else if (!current.lines.length) {
      if (text.startsWith('rename to ')) current.name = text.slice('rename to '.length);
      else if (text.startsWith('Binary ')) current.notes.push('binary');
      else if (/^(new|deleted|rename) /.test(text))
        current.notes.push(text.replace(' mode 100644', ''));
    } else if (text[0] === '+') {
      current.added += 1;
      current.lines.push({ kind: 'added', after: after++, text });
    } else if (text[0] === '-') {
      current.removed += 1;
      current.lines.push({ kind: 'removed', before: before++, text });
    } else if (text[0] === ' ') {
      current.lines.push({ kind: 'same', before: before++, after: after++, text });
    } else {
      current.lines.push({ kind: 'hunk', text });
    }
  }
  return files;
}
