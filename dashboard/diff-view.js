/** A diff, file by file, in the colours of each file's language. */

import { h, inPortions } from './dom.js';
import { diffSize } from './parts.js';
import { colouredLines, languageOf } from './syntax.js';

/** @import {Child} from './dom.js' */
/** @import {FileDiff, Line} from './patch.js' */

const FILES_AT_ONCE = 100;
const LINES_AT_ONCE = 1000;
/** Files start open until this many lines are drawn. */
const OPEN_LINES = 3000;

/** @type {(files: FileDiff[], tickBox: (path: string) => Child) => Node[]} */
export function diffView(files, tickBox) {
  let room = OPEN_LINES;
  const fileView = (/** @type {FileDiff} */ file) => {
    room -= Math.min(file.lines.length, LINES_AT_ONCE);
    const name = h('code', {}, file.oldPath && h('span', 'muted', `${file.oldPath} → `), file.path);
    const tags = file.tags.map((tag) => h('span', 'tag', tag));
    const title = h('span', 'file-title', name, tags);
    const summary = h('summary', 'file-name', tickBox(file.path), title, diffSize(file));
    const element = h('details', { class: 'file', open: room >= 0 }, summary);
    const draw = (/** @type {Line[]} */ lines) => lineViews(lines, languageOf(file.path));
    const unfold = () =>
      element.append(h('div', 'code', inPortions(file.lines, LINES_AT_ONCE, draw)));
    element.addEventListener('toggle', unfold, { once: true });
    return element;
  };
  return inPortions(files, FILES_AT_ONCE, (portion) => portion.map(fileView));
}

/** @type {(lines: Line[], language: string) => Node[]} */
function lineViews(lines, language) {
  const coloured = colours(lines, language);
  const number = (/** @type {number | undefined} */ value) => h('i', {}, value?.toString());
  return lines.map((line) => {
    const text = h('span', 'text', coloured.get(line) ?? line.text);
    return h('div', `line ${line.kind}`, number(line.before), number(line.after), text);
  });
}

/**
 * Each side of each hunk is coloured by itself, so that a comment or a string which is open in one
 * does not run on into another.
 * @type {(lines: Line[], language: string) => Map<Line, Child[]>}
 */
function colours(lines, language) {
  /** @type {Line[][]} */
  const hunks = [[]];
  for (const line of lines) {
    if (line.kind === 'hunk') hunks.push([]);
    else hunks[hunks.length - 1].push(line);
  }
  const sides = hunks.flatMap((hunk) => [
    hunk.filter((line) => line.before !== undefined),
    hunk.filter((line) => line.after !== undefined),
  ]);
  const coloured = new Map();
  for (const side of sides) {
    const drawn = colouredLines(side.map((line) => line.text).join('\n'), language);
    for (const [at, line] of side.entries()) coloured.set(line, drawn[at]);
  }
  return coloured;
}
