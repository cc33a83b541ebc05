/** Building elements. Strings only ever become text nodes, and read in the order that they have. */

/** @typedef {Node | string | false | null | undefined} Child */

/** Embeddings, overrides and isolates, which would reorder a command, a name or a line of code. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} character An invisible one. */
export const signOf = (character) =>
  `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}>`;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | boolean | undefined | ((event: any) => unknown)>} attributes
 *   A string is the class, and a function listens to the event of that name.
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === 'string' ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value === true ? '' : value);
  }
  return fill(element, children.flat());
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child | Child[]} children
 */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of [children].flat()) {
    if (child) parent.append(typeof child === 'string' ? inOrder(child) : child);
  }
  return parent;
}

/** @param {string} text */
export const inOrder = (text) => text.replace(REORDERING, signOf);

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Draws again only if the data has changed, so that focus, selection and a click under way survive.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => Child | Child[]} draw
 */
export function redraw(parent, data, draw) {
  const json = JSON.stringify(data) ?? '';
  if (drawnFrom.get(parent) !== json) fill(parent, draw());
  drawnFrom.set(parent, json);
}

/**
 * Draws a long list a portion at a time, with a button for the next.
 * @template Item
 * @param {Item[]} items
 * @param {number} portion
 * @param {(items: Item[]) => Node[]} draw
 * @returns {Node[]}
 */
export function inPortions(items, portion, draw) {
  const rest = items.slice(portion);
  const more = h('button', 'more', `Show more (${rest.length} left)`);
  more.addEventListener('click', () => more.replaceWith(...inPortions(rest, portion, draw)));
  return [...draw(items.slice(0, portion)), ...(rest.length ? [more] : [])];
}
