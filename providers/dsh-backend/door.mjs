// One provider's `errand acp` process, started when it is first needed and again after it ends.

import { spawn } from 'node:child_process';
import { homedir } from 'node:os';
import { Failure } from './failure.mjs';
import { Peer } from './peer.mjs';
import { SERVER_NAME } from './tool-server.mjs';

/** @import { Listener, Methods, Model } from './acp.js' */
/** @typedef {{command: string, env: Record<string, string>}} Launch */
/** @typedef {{peer: Peer, end: () => void}} Connection */

const STDERR_KEPT = 2000;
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
    this.#connection ??= this.#connect();
    return ask(await this.#connection, method, params);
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

  /** @returns {Promise<Connection>} */
  async #connect() {
    const { command, env } = this.#launch;
    const flags = ['-p', this.provider, '--in-place', '--allow-mcp', SERVER_NAME];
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
    const connection = { peer, end: () => child.stdin.end() };
    await ask(connection, 'initialize', INITIALIZE);
    return connection;
  }
}

/**
 * @param {Connection} connection
 * @param {string} method
 * @param {object} params
 */
async function ask({ peer }, method, params) {
  const { result, error } = await peer.request(method, params);
  if (!error) return result;
  if (error.data?.code) throw new Failure(error.data.code, error.data.message, error.data.hint);
  const cause = `\`errand acp\` refused ${method}: ${error.message}`;
  throw new Failure('connection_failed', cause, 'Run `errand install dsh`, then restart DSH.');
}
