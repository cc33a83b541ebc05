/** Puts a refusal in a form's terms. The server names options as the API does. */

/** @import {Problem} from './api.js' */
/** @import {Field} from './field.js' */

/** @type {Partial<Record<Problem['code'], string>>} */
const FIELD_OF_CODE = {
  directory_not_allowed: 'cwd',
  not_installed: 'providers',
  unknown_model: 'model',
  unknown_provider: 'providers',
};
/** How a value that could not be parsed is reported, as in `network[1]: …`. */
const PATH = /^(?:cap\.)?(\w+)(?:\[\d+\])?: /;
const QUOTED = /`([^`]+)`/g;

/**
 * The refusal in the form's words, with the field that it is about, if that can be told.
 * @param {Problem} refusal
 * @param {Record<string, Field>} fields By the API's names.
 * @returns {{problem: Problem, field?: Field}}
 */
export function translate({ code, message, hint = '' }, fields) {
  const shown = new Map(Object.entries(fields).filter(([, field]) => !field.element.hidden));
  const named = (/** @type {string | undefined} */ name) => shown.get(name ?? '');
  const holding = (/** @type {string} */ text) =>
    [...shown.values()].find((field) => field.value === text);
  const quotedIn = (/** @type {string} */ text) =>
    [...text.matchAll(QUOTED)].map(([, word]) => word);
  const unparsed = named(message.match(PATH)?.[1]);
  const field = [
    unparsed,
    named(FIELD_OF_CODE[code]),
    ...quotedIn(message).map(named),
    named(message.match(/^the (\w+) /)?.[1]),
    ...quotedIn(hint).map(named),
    ...quotedIn(message.replaceAll("'", '`')).map(holding),
  ].find(Boolean);

  const relabel = (/** @type {string} */ text) =>
    text.replaceAll(QUOTED, (quoted, word) => (named(word) ? `“${named(word)?.label}”` : quoted));
  // These hints tell a program what to pass. The field's own help says it to a person.
  const isForPrograms = unparsed || /^Pass |openapi/.test(hint);
  const problem = {
    code,
    message: sentence(relabel(unparsed ? message.replace(PATH, '') : message)),
    hint: isForPrograms ? '' : relabel(hint),
  };
  return { problem, field };
}

/** @param {string} text */
const sentence = (text) =>
  text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, '.');
