/** Puts a refusal in a form's terms. The server names options as the API does. */

/** @import {Problem} from './api.js' */
/** @import {Field} from './field.js' */

/** @type {Partial<Record<Problem['code'], string>>} */
const FIELD_OF_CODE = {
  not_installed: 'providers',
  unknown_model: 'model',
  unknown_provider: 'providers',
};
/** How a value that could not be parsed is reported, as in `network[1]: …`. */
const PATH = /^(?:cap\.)?(\w+)(?:\[\d+\])?: /;
const QUOTED = /`([^`]+)`/g;
/** @type {[RegExp, string][]} What a hint tells a program, and what a person is told instead. */
const FOR_A_PERSON = [
  [/^Pass .*|^Give `add_dir`.*|.*openapi.*/, ''],
  [/, or ask for a blank workspace/, ''],
  [/have the user /, ''],
  [/^Ask for `(\w+)`/, 'Choose $1 access'],
];

/**
 * The refusal in the form's words, with the field that it is about, if that can be told.
 * @param {Problem} refusal
 * @param {Record<string, Field>} fields By the API's names.
 * @returns {{problem: Problem, field?: Field}}
 */
export function translate({ code, message, hint = '', field: refused }, fields) {
  const shown = new Map(Object.entries(fields).filter(([, field]) => !field.element.hidden));
  const named = (/** @type {string | null | undefined} */ name) => shown.get(name ?? '');
  const holding = (/** @type {string} */ text) =>
    [...shown.values()].find((field) => field.value === text);
  const quotedIn = (/** @type {string} */ text) =>
    [...text.matchAll(QUOTED)].map(([, word]) => word);
  const unparsed = named(message.match(PATH)?.[1]);
  const field = [
    named(refused === 'diff' && shown.has('base') ? 'base' : refused),
    unparsed,
    named(FIELD_OF_CODE[code]),
    ...quotedIn(message).map(named),
    ...quotedIn(hint).map(named),
    ...quotedIn(message.replaceAll("'", '`')).map(holding),
  ].find(Boolean);

  const relabel = (/** @type {string} */ text) =>
    text.replaceAll(QUOTED, (quoted, word) => (named(word) ? `“${named(word)?.label}”` : quoted));
  const advice = FOR_A_PERSON.reduce((text, [old, plain]) => text.replace(old, plain), hint);
  const problem = {
    code,
    message: sentence(relabel(unparsed ? message.replace(PATH, '') : message)),
    hint: unparsed ? '' : relabel(advice),
  };
  return { problem, field };
}

/** @param {string} text */
const sentence = (text) =>
  text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, '.');
