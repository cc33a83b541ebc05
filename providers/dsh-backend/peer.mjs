// JSON-RPC with one message on each line, as both ACP and MCP speak it.

import { createInterface } from 'node:readline';

/** @import { Readable, Writable } from 'node:stream' */
/** @typedef {{code: number, message: string, data?: any}} RpcError */
/**
 * @typedef {object} Message
 * @property {number | string} [id]
 * @property {string} [method]
 * @property {any} [params]
 * @property {any} [result]
 * @property {RpcError} [error]
 */
/** @typedef {Record<string, (params: any, withdrawn: AbortSignal) => unknown>} Handlers */

const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;
/** ACP's name and MCP's. */
const WITHDRAWALS = ['$/cancel_request', 'notifications/cancelled'];

export class Peer {
  #output;
  #handlers;
  #lastId = 0;
  /** @type {Map<Message['id'], {resolve(reply: Message): void, reject(cause: Error): void}>} */
  #sent = new Map();
  /** @type {Error | undefined} */
  #lost;
  /** @type {Map<Message['id'], AbortController>} */
  #received = new Map();

  /**
   * @param {Readable} input
   * @param {Writable} output
   * @param {Handlers} handlers
   */
  constructor(input, output, handlers) {
    this.#output = output;
    this.#handlers = new Map(Object.entries(handlers));
    // The owner learns of a broken stream when it closes.
    output.on('error', () => {});
    createInterface({ input })
      .on('error', () => {})
      .on('line', (line) => this.#receive(line).catch(() => output.destroy()));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<Message>}
   */
  async request(method, params) {
    if (this.#lost) throw this.#lost;
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    return new Promise((resolve, reject) => this.#sent.set(id, { resolve, reject }));
  }

  /** @param {Error} cause What open and later requests fail with. */
  abandon(cause) {
    this.#lost = cause;
    for (const { reject } of this.#sent.values()) reject(cause);
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  notify(method, params) {
    this.#send({ method, params });
  }

  /** @param {Message} message */
  #send(message) {
    this.#output.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  /** @param {string} line */
  async #receive(line) {
    /** @type {Message} */
    const message = JSON.parse(line);
    const { id, method, params } = message;
    if (method === undefined) {
      this.#sent.get(id)?.resolve(message);
      this.#sent.delete(id);
    } else if (WITHDRAWALS.includes(method)) {
      this.#received.get(params.requestId)?.abort();
    } else {
      const reply = await this.#handle(id, method, params);
      if (id !== undefined) this.#send({ id, ...reply });
    }
  }

  /**
   * @param {Message['id']} id
   * @param {string} method
   * @param {unknown} params
   * @returns {Promise<Message>}
   */
  async #handle(id, method, params) {
    const handler = this.#handlers.get(method);
    if (!handler) return { error: { code: METHOD_NOT_FOUND, message: `Unknown method ${method}` } };
    const withdrawal = new AbortController();
    this.#received.set(id, withdrawal);
    try {
      return { result: await handler(params, withdrawal.signal) };
    } catch (error) {
      return { error: { code: INTERNAL_ERROR, message: String(error) } };
    } finally {
      this.#received.delete(id);
    }
  }
}
