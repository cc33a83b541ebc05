// Strict checks of JSON values, for the config file and for requests.

import { BridgeError } from './errors.mjs';

/**
 * @template T
 * @typedef {{expected: string, accepts: (value: unknown) => value is T}} Rule
 */
/**
 * @template Rules
 * @typedef {{[Key in keyof Rules]: Rules[Key] extends Rule<infer T> ? T : never}} Fields
 */

/**
 * Returns `value` if it is an object with these fields and no others.
 * @template {Record<string, Rule<unknown>>} Rules
 * @param {unknown} value
 * @param {Rules} rules
 * @param {string} code The error code for a mismatch.
 * @param {string} subject What `value` is, for the message.
 * @returns {Fields<Rules>}
 */
export function parseFields(value, rules, code, subject) {
  if (!object.accepts(value)) throw new BridgeError(code, `${subject} must be a JSON object`);
  const unknown = Object.keys(value).find((key) => !Object.hasOwn(rules, key));
  if (unknown !== undefined) {
    throw new BridgeError(code, `${subject}: remove the unknown key "${unknown.slice(0, 100)}"`);
  }
  for (const [key, { accepts, expected }] of Object.entries(rules)) {
    if (!accepts(value[key])) {
      throw new BridgeError(code, `${subject}: "${key}" must be ${expected}`);
    }
  }
  return /** @type {Fields<Rules>} */ (value);
}

/**
 * @template T
 * @param {string} expected
 * @param {(value: unknown) => boolean} accepts
 */
function rule(expected, accepts) {
  return /** @type {Rule<T>} */ ({ expected, accepts });
}

/** @type {Rule<Record<string, unknown>>} */
export const object = rule(
  'an object',
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
);

/** @type {Rule<string>} */
export const uuid = rule(
  'a UUID',
  (value) => typeof value === 'string' && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value),
);

/** @type {Rule<string>} */
export const text = rule('a non-empty string', (value) => typeof value === 'string' && !!value);

/** @type {(maxLength: number) => Rule<string>} */
export const label = (maxLength) =>
  rule(
    `a string of 1 to ${maxLength} characters, without NUL`,
    (value) => text.accepts(value) && value.length <= maxLength && !value.includes('\0'),
  );

/** @type {(min: number, max: number) => Rule<number>} */
export const integer = (min, max) =>
  rule(
    `an integer from ${min} to ${max}`,
    (value) => Number.isInteger(value) && Number(value) >= min && Number(value) <= max,
  );

/** @type {<const T>(...choices: T[]) => Rule<T>} */
export const oneOf = (...choices) =>
  rule(choices.map((choice) => JSON.stringify(choice)).join(' or '), (value) =>
    choices.some((choice) => choice === value),
  );

/** @type {<T>(item: Rule<T>, min: number, max: number) => Rule<T[]>} */
export const list = (item, min, max) =>
  rule(
    `a list of ${min} to ${max} items, each ${item.expected}`,
    (value) =>
      Array.isArray(value) &&
      value.length >= min &&
      value.length <= max &&
      value.every(item.accepts),
  );

/** @type {<T>(present: Rule<T>) => Rule<T | undefined>} */
export const optional = (present) =>
  rule(present.expected, (value) => value === undefined || present.accepts(value));
