/** The REST API, as the signed-in person. */

/** @import {Code} from './types.js' */
/** @typedef {{code: Code | 'unreachable', message: string, hint?: string, field?: string | null}} Problem */

/** Unlike a cookie, local storage belongs to this port alone. */
const KEY = 'errand-key';
export const RETRY_MS = 1000;

export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor({ code, message, hint, field }) {
    super(message);
    this.code = code;
    this.hint = hint;
    this.field = field;
  }
}

/** @type {Problem} */
export const UNREACHABLE = {
  code: 'unreachable',
  message: 'errand is not answering',
  hint: 'Start `errand serve` again. Tasks go on without it.',
};

export const isSignedIn = () => localStorage.getItem(KEY) !== null;

/** @param {string} ticket */
export async function signIn(ticket) {
  const response = await request('sign-in', { method: 'POST' }, ticket);
  localStorage.setItem(KEY, (await response.json()).key);
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function request(path, options, secret = localStorage.getItem(KEY)) {
  const headers = { authorization: `Bearer ${secret}`, 'content-type': 'application/json' };
  const response = await fetch(`/api/agents/${path}`, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && secret === localStorage.getItem(KEY)) {
    localStorage.removeItem(KEY);
    location.reload();
  }
  throw new Refusal((await response.json()).error);
}

/**
 * Waits out a server that is away, so that no view is left half loaded. An action is never sent
 * twice like this.
 * @template Result
 * @param {() => Promise<Result>} read
 */
async function untilAnswered(read) {
  for (;;) {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof Refusal && error.code === 'unreachable')) throw error;
    }
    await sleep(RETRY_MS);
  }
}

/** @returns {never} */
function unreachable() {
  throw new Refusal(UNREACHABLE);
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} [query] Empty values are left out.
 * @returns {Promise<any>}
 */
export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return untilAnswered(async () => (await request(`${path}?${search}`)).json().catch(unreachable));
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  return (await request(path, { method: 'POST', body: JSON.stringify(body) })).json();
}

/**
 * A task's place, in the API and in the page's address alike.
 * @param {string} id
 */
export const taskPath = (id) => `tasks/${encodeURIComponent(id)}`;

/** @param {string} id */
export const groupPath = (id) => `groups/${encodeURIComponent(id)}`;

/** @type {(id: string, name: string) => Promise<Response>} */
export const file = (id, name) => untilAnswered(() => request(`${taskPath(id)}/files/${name}`));
