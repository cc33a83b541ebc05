/**
 * An agent's Markdown as elements. They are built from the parser's tokens, with no HTML in
 * between, so the text can choose no tag or attribute. An image becomes a link to it.
 */

import { h, inOrder } from './dom.js';
import { copyButton } from './parts.js';
import { colouredLines } from './syntax.js';
import MarkdownIt from './vendor/markdown-it.js';

/** @import {Child} from './dom.js' */
/** @import {Token} from './vendor/markdown-it.js' */

const parser = new MarkdownIt({ html: false, linkify: true });

/** What a link may lead to. Any other, such as a path in the project, only shows its target. */
const FOLLOWED = /^(https?:\/\/|mailto:)/i;
const CHECKBOX = /^\[([ xX])\] /;

/** A text that may grow. Blocks that have not changed stay, and a selection in them with it. */
export class Markdown {
  element = h('div', 'markdown');
  /** @type {string[]} What each of the element's children was made from. */
  #sources = [];

  /** @param {string} text */
  show(text) {
    const blocks = topBlocks(parser.parse(isJson(text) ? `~~~json\n${text}` : text, {}));
    const sources = blocks.map((tokens) => JSON.stringify(tokens));
    const changed = sources.findIndex((source, at) => source !== this.#sources[at]);
    const kept = changed < 0 ? sources.length : changed;
    for (const stale of [...this.element.children].slice(kept)) stale.remove();
    for (const tokens of blocks.slice(kept)) build(tokens, this.element);
    this.#sources = sources;
    return this.element;
  }
}

/**
 * A structured answer is no Markdown, which would take its backslashes and stars away.
 * @param {string} text
 */
function isJson(text) {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}

/** @param {Token[]} tokens */
function topBlocks(tokens) {
  /** @type {Token[][]} */
  const blocks = [];
  for (const token of tokens) {
    if (token.level === 0 && token.nesting >= 0) blocks.push([]);
    blocks[blocks.length - 1].push(token);
  }
  return blocks;
}

/** @type {(tokens: Token[], root: Element) => void} */
function build(tokens, root) {
  const open = [root];
  // The paragraphs of a tight list are hidden.
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    const parent = open[open.length - 1];
    if (token.nesting < 0) open.pop();
    else if (token.nesting > 0) open.push(parent.appendChild(container(token)));
    else if (token.type === 'inline') buildInline(token.children ?? [], parent);
    else parent.append(leaf(token));
  }
}

/** @type {(tokens: Token[], parent: Element) => void} */
function buildInline(tokens, parent) {
  const [first] = tokens;
  if (parent.matches('li:empty, li > p:only-child') && first?.type === 'text') {
    first.content = first.content.replace(CHECKBOX, (_, mark) => (mark === ' ' ? '☐ ' : '☑ '));
  }
  build(tokens, parent);
}

/** @param {Token} token */
function container(token) {
  const attribute = (/** @type {string} */ name) => token.attrGet(name)?.toString();
  // The parser's rules name the tag, and the text never does.
  const tag = /** @type {keyof HTMLElementTagNameMap} */ (token.tag);
  if (tag === 'a') return link(attribute('href') ?? '');
  const align = attribute('style')?.replace('text-align:', '');
  const dir = token.level === 0 && token.block && 'auto';
  return h(tag, { start: attribute('start'), 'data-align': align, dir });
}

/** @param {Token} token */
function leaf(token) {
  switch (token.type) {
    case 'fence':
    case 'code_block':
      return codeBlock(token.content.replace(/\n$/, ''), token.info.trim().split(/[\s,]/)[0]);
    case 'code_inline':
      return h('code', {}, token.content);
    case 'image':
      return link(String(token.attrGet('src')), `Image: ${token.content || token.attrGet('src')}`);
    case 'hr':
      return h('hr');
    case 'softbreak':
    case 'hardbreak':
      return '\n';
    default:
      return inOrder(token.content);
  }
}

/** @type {(target: string, label?: string) => HTMLElement} */
function link(target, label) {
  if (!FOLLOWED.test(target)) return h('span', { class: 'reference', title: target }, label);
  const attributes = { href: target, title: target, target: '_blank', rel: 'noopener noreferrer' };
  return h('a', attributes, label);
}

/** @type {(code: string, language: string) => HTMLElement} */
function codeBlock(code, language) {
  /** @type {Child[]} */
  const coloured = colouredLines(code, language).flatMap((line) => ['\n', ...line]);
  const copy = copyButton('Copy', async () => code);
  return h('div', 'snippet', h('pre', {}, coloured.slice(1)), copy);
}
