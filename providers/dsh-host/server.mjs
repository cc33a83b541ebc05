// HTTP over the Unix socket: authentication, limits and the envelope. It knows no operation.

import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer } from 'node:http';
import { BridgeError, messageOf } from './errors.mjs';
import { label, object, oneOf, parseFields } from './schema.mjs';

/** @import { IncomingMessage } from 'node:http' */

/**
 * @typedef {object} Call
 * @property {AbortSignal} ended Fires when the reply is over or the client has gone.
 * @property {() => void} hold Keeps the reply open after its result, until the client goes.
 */
/** @typedef {Record<string, (params: unknown, call: Call) => unknown>} Operations */

const ENVELOPE = { version: oneOf(1), operation: label(64), params: object };
/** @type {Record<string, number>} */
const STATUS = { UNAUTHORIZED: 401, INTERNAL: 500 };
const MAX_CONNECTIONS = 32;
/** A client that holds one connection also waits on a second. Neither may crowd out a cancel. */
const CONNECTIONS_PER_HOLD = 2;

/**
 * @param {import('./config.mjs').Settings} settings
 * @param {Operations} operations
 * @returns {Promise<() => Promise<void>>} How to stop.
 */
export async function listen({ config, token, files }, operations) {
  const timeouts = {
    headersTimeout: 10_000,
    requestTimeout: 15_000,
    connectionsCheckingInterval: 1000,
  };
  const server = createServer(timeouts, async (request, response) => {
    const ended = new AbortController();
    response.once('close', () => ended.abort());
    let held = false;
    const hold = () => {
      held = true;
      server.maxConnections += CONNECTIONS_PER_HOLD;
      response.once('close', () => {
        server.maxConnections -= CONNECTIONS_PER_HOLD;
      });
    };
    let reply;
    try {
      admit(request, token);
      const body = await readJson(request, config.maxPromptBytes * 6 + 8192);
      const { operation, params } = parseFields(body, ENVELOPE, 'INVALID_INPUT', 'request');
      if (!Object.hasOwn(operations, operation)) {
        throw new BridgeError('INVALID_INPUT', `there is no operation "${operation}"`);
      }
      if (ended.signal.aborted) return;
      const result = await operations[operation](params, { ended: ended.signal, hold });
      reply = { ok: true, result };
    } catch (error) {
      const code = error instanceof BridgeError ? error.code : 'INTERNAL';
      response.statusCode = STATUS[code] ?? 400;
      reply = { ok: false, error: { code, message: messageOf(error) } };
    }
    response.setHeader('Content-Type', 'application/json');
    response.write(`${JSON.stringify(reply)}\n`);
    if (!held) response.end();
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(files.socket), 'listening');
  // Until this line, the private state directory is what keeps others out.
  chmodSync(files.socket, 0o600);
  return async () => {
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await closed;
  };
}

/**
 * @param {IncomingMessage} request
 * @param {string} token
 */
function admit({ headers, method, url }, token) {
  const expected = Buffer.from(`Bearer ${token}`);
  const given = Buffer.from(headers.authorization ?? '');
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    throw new BridgeError('UNAUTHORIZED', 'wrong token; restart DSH if auth.token has changed');
  }
  if ('origin' in headers || 'sec-fetch-site' in headers) {
    throw new BridgeError('PERMISSION_DENIED', 'requests from a browser are refused');
  }
  if (method !== 'POST' || url !== '/v1/call' || headers['content-type'] !== 'application/json') {
    throw new BridgeError('INVALID_INPUT', 'use POST /v1/call with Content-Type: application/json');
  }
}

/**
 * @param {IncomingMessage} request
 * @param {number} maxBytes
 * @returns {Promise<unknown>}
 */
async function readJson(request, maxBytes) {
  const chunks = [];
  let bytes = 0;
  // An oversized body is read to its end, or its sender would see a broken pipe and no error.
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
  }
  if (bytes > maxBytes) {
    throw new BridgeError('PAYLOAD_TOO_LARGE', `the request is over ${maxBytes} bytes`);
  }
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)));
  } catch {
    throw new BridgeError('INVALID_INPUT', 'the request is not JSON in UTF-8');
  }
}
