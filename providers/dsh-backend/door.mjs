// One provider's `errand acp` process, started when it is first needed and again after it ends.

import { spawn } from 'node:child_process';
import { homedir } from 'node:os';
import { Failure } from './failure.mjs';
import { Peer } from './peer.mjs';
import { SERVER_NAME } from './tool-server.mjs';

/** @import { Limits, Listener, Methods, Model } from './acp.js' */
/** @typedef {{command: string, env: Record<string, string>}} Launch */
/** @typedef {{peer: Peer, limits: Limits, end: () => void}} Connection */

const STDERR_KEPT = 2000;
/** Room for what JSON-RPC puts around the parameters. */
const ENVELOPE_BYTES = 256;
const INITIALIZE = {
  protocolVersion: 1,
  clientCapabilities: { elicitation: { form: {} } },
  clientInfo: { name: 'dsh', version: '1' },
};

export class Door {
  /** @type {Map<string, Listener>} By ACP session id. */
  listeners = new Map();
  #launch;
  /** @type {Promise<Connection> | undefined} */
  #connection;
  /** @type {Promise<Model[]> | undefined} */
  #models;

  /**
   * @param {{id: string, name: string}} provider
   * @param {Launch} launch
   */
  constructor({ id, name }, launch) {
    this.provider = id;
    this.name = name;
    /** Its provider id in DSH, which has providers of its own with some of errand's names. */
    this.route = `errand-${id}`;
    this.#launch = launch;
  }

  /**
   * @template {keyof Methods} Method
   * @param {Method} method
   * @param {object} params
   * @returns {Promise<Methods[Method]>}
   */
  async request(method, params) {
    const { peer, limits } = await this.#connected();
    // A longer line would end the connection, and with it every session's turn.
    if (Buffer.byteLength(JSON.stringify(params)) + ENVELOPE_BYTES > limits.lineBytes) {
      const cause = `the message is over ${limits.lineBytes >> 20} MiB`;
      throw new Failure('input_too_large', cause, 'Send less text, or fewer or smaller images.');
    }
    return ask(peer, method, params);
  }

  /** What one prompt may hold. */
  async limits() {
    return (await this.#connected()).limits;
  }

  /** @param {string} sessionId */
  async cancel(sessionId) {
    const connection = await this.#connection?.catch(() => undefined);
    connection?.peer.notify('session/cancel', { sessionId });
  }

  /** DSH asks at every step. A failure is not kept, so that a login takes effect. */
  models() {
    this.#models ??= this.request('_errand/models', {}).then(
      ({ models }) => models,
      (error) => {
        this.#models = undefined;
        throw error;
      },
    );
    return this.#models;
  }

  async close() {
    const connection = await this.#connection?.catch(() => undefined);
    connection?.end();
  }

  #connected() {
    this.#connection ??= this.#connect();
    return this.#connection;
  }

  /** @returns {Promise<Connection>} */
  async #connect() {
    const { command, env } = this.#launch;
    const flags = ['-p', this.provider, '--in-place', '--allow-mcp', SERVER_NAME];
    // DSH could not show a turn that went on without it.
    flags.push('--cancel-on-disconnect');
    const child = spawn(command, ['acp', ...flags], {
      cwd: homedir(),
      env: { ...process.env, ...env },
      // Ctrl-C in DSH's terminal must leave it alive to stop the running turns.
      detached: true,
    });
    let stderr = '';
    child.stderr.setEncoding('utf8').on('data', (text) => {
      stderr = (stderr + text).slice(-STDERR_KEPT);
    });
    child.on('error', (error) => {
      stderr = error.message;
    });
    child.on('close', (status, signal) => {
      this.#connection = undefined;
      const cause = `\`errand acp\` ended: ${stderr.trim() || signal || `status ${status}`}`;
      const nextStep = 'Send the message again. If that fails, run `errand doctor`.';
      peer.abandon(new Failure('connection_failed', cause, nextStep));
    });
    const peer = new Peer(child.stdout, child.stdin, {
      'session/update': (params) => this.listeners.get(params.sessionId)?.update(params),
      'session/request_permission': (params, withdrawn) =>
        this.listeners.get(params.sessionId)?.approve?.(params, withdrawn) ?? {
          outcome: { outcome: 'cancelled' },
        },
      'elicitation/create': (params, withdrawn) =>
        this.listeners.get(params.sessionId)?.answer?.(params, withdrawn) ?? { action: 'cancel' },
    });
    const hello = await ask(peer, 'initialize', INITIALIZE);
    return { peer, limits: hello._meta.errand.limits, end: () => child.stdin.end() };
  }
}

/**
 * @param {Peer} peer
 * @param {string} method
 * @param {object} params
 */
async function ask(peer, method, params) {
  const { result, error } = await peer.request(method, params);
  if (!error) return result;
  if (error.data?.code) throw new Failure(error.data.code, error.data.message, error.data.hint);
  const cause = `\`errand acp\` refused ${method}: ${error.message}`;
  throw new Failure('connection_failed', cause, 'Run `errand install dsh`, then restart DSH.');
}
