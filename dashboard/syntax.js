/** Code as coloured lines. */

import { h, signOf } from './dom.js';
import { baseName } from './format.js';
import hljs from './vendor/highlight.js';

/** @import {Child} from './dom.js' */

/** Beyond these, as in generated or minified code, colours would cost more than they give. */
const MOST_CHARACTERS = 100_000;
const LONG_LINE = /^.{2000}/m;

/** highlight.js returns text with only these tags and entities. The page never parses it as HTML. */
const PIECES = /<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g;
/** @type {Record<string, string>} */
const ENTITIES = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" };

/**
 * highlight.js knows a language by its files' extensions too.
 * @param {string} path
 */
export const languageOf = (path) => baseName(path).split('.').at(-1) ?? '';

/**
 * What each line of the code holds.
 * @param {string} code
 * @param {string} language Any text. An unknown one gives no colours.
 * @returns {Child[][]}
 */
export function colouredLines(code, language) {
  if (!hljs.getLanguage(language) || code.length > MOST_CHARACTERS || LONG_LINE.test(code)) {
    return code.split('\n').map(literal);
  }
  const { value } = hljs.highlight(code, { language, ignoreIllegals: true });
  /** @type {Child[][]} */
  const lines = [[]];
  /** @type {string[]} */
  const scopes = [];
  for (const [piece, scope] of value.matchAll(PIECES)) {
    if (scope !== undefined) scopes.push(scope);
    else if (piece === '</span>') scopes.pop();
    else if (piece === '\n') lines.push([]);
    else {
      const text = literal(piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity]));
      lines[lines.length - 1].push(...(scopes.length ? [h('span', scopes.at(-1), text)] : text));
    }
  }
  return lines;
}

/**
 * In code, even a mark of direction that prose may need is shown as its sign.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
const literal = (text) =>
  text
    .split(/(\p{Bidi_Control})/u)
    .map((part, at) => (at % 2 ? h('span', 'sign', signOf(part)) : part));
