/**
 * Keeps views current. On `ready` each view fetches what it lacks, so nothing is missed however the
 * connection comes and goes.
 */

import { RETRY_MS, Refusal, request, sleep } from './api.js';

/** @import {Event as TaskEvent} from './types.js' */

/** @typedef {{name: string, event?: TaskEvent}} Notice `ready`, `changed`, or `event` with one. */

/** @type {Set<(notice: Notice) => void>} */
const listeners = new Set();

const OWN_PAUSE_MS = 250;
const OTHERS_PAUSE_MS = 3000;

/** For the parts of the frame, which are never left. */
export const FOREVER = new AbortController().signal;

/**
 * @param {AbortSignal} until
 * @param {(notice: Notice) => void} listener
 */
export function listen(until, listener) {
  listeners.add(listener);
  until.addEventListener('abort', () => listeners.delete(listener));
}

/**
 * Loads a view now, and again when it may have changed. Returns what asks for another load.
 * @param {AbortSignal} until
 * @param {object} view
 * @param {() => Promise<void>} view.load
 * @param {(event: TaskEvent) => boolean} view.concerns
 * @param {(refusal: Refusal) => void} view.onRefusal
 */
export function keepCurrent(until, { load, concerns, onRefusal }) {
  const loadUnlessLeft = async () => (until.aborted ? undefined : load());
  const refresh = coalesce(loadUnlessLeft, OWN_PAUSE_MS, onRefusal);
  // Spend and decisions have no event, and may come together with another task's.
  const refreshSeldom = coalesce(async () => void refresh(), OTHERS_PAUSE_MS, onRefusal);
  listen(until, ({ name, event }) => {
    if (name === 'ready' || (event && concerns(event))) refresh();
    else refreshSeldom();
  });
  // Nothing tells of the person's own edits, which they make in another window.
  addEventListener('focus', refresh, { signal: until });
  refresh();
  return refresh;
}

/**
 * Holds the stream open while the tab is visible. Browsers allow a host only six connections.
 * @param {(isConnected: boolean) => void} report
 */
export async function connect(report) {
  for (;;) {
    const hidden = new AbortController();
    const toggled = new Promise((resolve) => {
      document.addEventListener('visibilitychange', resolve, { signal: hidden.signal });
    });
    const followed = document.hidden ? toggled : follow(hidden.signal, report);
    await Promise.race([toggled, followed]);
    hidden.abort();
  }
}

/** @type {(signal: AbortSignal, report: (isConnected: boolean) => void) => Promise<void>} */
async function follow(signal, report) {
  try {
    const { body } = await request('stream', { signal });
    const reader = /** @type {ReadableStream} */ (body)
      .pipeThrough(new TextDecoderStream())
      .getReader();
    report(true);
    let rest = '';
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const frames = (rest + chunk.value).split('\n\n');
      rest = frames.pop() ?? '';
      frames.forEach(deliver);
    }
  } catch {
    // The indicator says so, and the next attempt follows.
  }
  if (!signal.aborted) report(false);
  await sleep(RETRY_MS);
}

/** @param {string} frame */
function deliver(frame) {
  // `.` would stop at U+2028, which JSON leaves as it is.
  const [, name, data] = frame.match(/^event: (\w+)\ndata: ([^\n]*)/) ?? [];
  if (!name) return;
  const notice = { name, event: name === 'event' ? JSON.parse(data) : undefined };
  for (const listener of listeners) listener(notice);
}

/**
 * Runs `work` at once, and once more for all the calls that come while it runs or pauses.
 * @param {() => Promise<void>} work
 * @param {number} pauseMs
 * @param {(refusal: Refusal) => void} onRefusal
 */
export function coalesce(work, pauseMs, onRefusal) {
  let isBusy = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    while (isWanted && !isBusy) {
      [isWanted, isBusy] = [false, true];
      await work().catch((error) => {
        if (error instanceof Refusal) onRefusal(error);
        else reportError(error);
      });
      if (pauseMs) await sleep(pauseMs);
      isBusy = false;
    }
  };
}
