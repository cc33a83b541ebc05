/** Reads a diff as git writes it. */

/**
 * @typedef {'added' | 'removed' | 'same' | 'hunk' | 'remark'} LineKind
 * @typedef {{kind: LineKind, before?: number, after?: number, text: string}} Line
 * @typedef {object} FileDiff
 * @property {string} path
 * @property {string} [oldPath]
 * @property {string[]} tags
 * @property {Line[]} lines
 * @property {number} added
 * @property {number} removed
 */

/** @type {Record<string, string>} */
const MODES = { 100644: 'not executable', 100755: 'executable', 120000: 'link' };
/** @type {Record<string, string>} */
const ESCAPES = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** @param {string} patch */
export function parsePatch(patch) {
  return patch
    .split(/(?:^|\n)diff --git /)
    .slice(1)
    .map((section) => parseFile(section.split('\n').filter(Boolean)));
}

/** @param {string[]} section */
function parseFile([names, ...rest]) {
  // The name comes twice, unless `rename` lines follow to tell the two apart.
  const path = unquote(names.slice((names.length + 1) / 2)).slice('b/'.length);
  /** @type {FileDiff} */
  const file = { path, tags: [], lines: [], added: 0, removed: 0 };
  let before = 0;
  let after = 0;
  for (const line of rest) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    const text = line.slice(1);
    if (hunk) {
      before = Number(hunk[1]);
      after = Number(hunk[2]);
      file.lines.push({ kind: 'hunk', text: line });
    } else if (line[0] === '[' || line[0] === '\\') {
      file.lines.push({ kind: 'remark', text: line });
    } else if (!file.lines.length) {
      readHeader(line, file);
    } else if (line[0] === '+') {
      file.added += 1;
      file.lines.push({ kind: 'added', after: after++, text });
    } else if (line[0] === '-') {
      file.removed += 1;
      file.lines.push({ kind: 'removed', before: before++, text });
    } else {
      file.lines.push({ kind: 'same', before: before++, after: after++, text });
    }
  }
  return file;
}

/** @type {(line: string, file: FileDiff) => void} */
function readHeader(line, file) {
  const pattern = /^(rename from|rename to|new file mode|new mode|deleted file|Binary) (.*)/s;
  const [, field, value] = line.match(pattern) ?? [];
  switch (field) {
    case 'rename from':
      file.oldPath = unquote(value);
      file.tags.push('renamed');
      break;
    case 'rename to':
      file.path = unquote(value);
      break;
    case 'new file mode':
      file.tags.push('new');
      if (value !== '100644') file.tags.push(MODES[value] ?? `mode ${value}`);
      break;
    case 'new mode':
      file.tags.push(`now ${MODES[value] ?? `mode ${value}`}`);
      break;
    case 'deleted file':
      file.tags.push('deleted');
      break;
    case 'Binary':
      file.tags.push('binary');
  }
}

/**
 * git quotes a name that has a quote, a backslash or a control character, as C would.
 * @param {string} name
 */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  /** @type {(match: string, code: string) => string} */
  const character = (_, code) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code);
  return name.slice(1, -1).replace(/\\([0-7]{3}|.)/g, character);
}
