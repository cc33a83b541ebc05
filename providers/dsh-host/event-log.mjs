// A task's most recent events, bounded in size and read by cursor.

import { EventEmitter, once } from 'node:events';
import { BridgeError } from './errors.mjs';

/** @import { TaskEvent } from './turn.mjs' */

const MAX_LOG_BYTES = 256 * 1024;
const MAX_TEXT_BYTES = 16 * 1024;

export class EventLog {
  /** @type {{event: TaskEvent, bytes: number}[]} */
  #kept = [];
  #keptBytes = 0;
  #appended = 0;
  #closed = false;
  #changes = new EventEmitter().setMaxListeners(0);

  /** @param {TaskEvent} event Long text is split over several events. */
  append(event) {
    if ('text' in event) {
      for (let rest = event.text; rest; ) {
        const text = cutToBytes(rest, MAX_TEXT_BYTES);
        this.#keep({ ...event, text });
        rest = rest.slice(text.length);
      }
    } else {
      this.#keep(event);
    }
    this.#changes.emit('change');
  }

  close() {
    this.#closed = true;
    this.#changes.emit('change');
  }

  /**
   * Waits until there are events past `cursor`, the log is closed or the time is up.
   * @param {number} cursor
   * @param {number} waitMs
   * @param {AbortSignal} abandoned
   */
  async waitPast(cursor, waitMs, abandoned) {
    if (cursor > this.#appended) {
      throw new BridgeError('INVALID_INPUT', 'pass 0 or a cursor that this task returned');
    }
    if (cursor < this.#appended || this.#closed) return;
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), waitMs);
    abandoned.addEventListener('abort', () => over.abort());
    await Promise.allSettled([once(this.#changes, 'change', { signal: over.signal })]);
    clearTimeout(timer);
  }

  /** @param {number} cursor */
  since(cursor) {
    const oldest = this.#appended - this.#kept.length;
    return {
      events: this.#kept.slice(Math.max(cursor - oldest, 0)).map(({ event }) => event),
      cursor: this.#appended,
      dropped: Math.max(oldest - cursor, 0),
    };
  }

  /** @param {TaskEvent} event */
  #keep(event) {
    const bytes = Buffer.byteLength(JSON.stringify(event));
    this.#kept.push({ event, bytes });
    this.#keptBytes += bytes;
    this.#appended += 1;
    while (this.#keptBytes > MAX_LOG_BYTES) this.#keptBytes -= this.#kept.shift()?.bytes ?? 0;
  }
}

/**
 * The longest start of `text` that takes at most `maxBytes` in UTF-8.
 * @param {string} text
 * @param {number} maxBytes
 */
export function cutToBytes(text, maxBytes) {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}
