/** The server's time. Every moment in the API is by that clock, and the browser's may differ. */

import { get } from './api.js';

/** @import {ServerClock} from './types.js' */

let aheadMs = 0;

export const serverNow = () => Date.now() + aheadMs;

export async function readServerClock() {
  /** @type {ServerClock} */
  const { now } = await get('clock');
  aheadMs = Date.parse(now) - Date.now();
}
