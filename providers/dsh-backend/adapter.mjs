// DSH's LLM adapter, with one route for each agent.

import { Failure } from './failure.mjs';
import { Turn } from './turn.mjs';

/** @import { Door } from './door.mjs' */
/** @import { Context, Request } from './dsh-api.js' */

/** Leaves the choice to errand's config and the agent. */
export const DEFAULT_MODEL = 'default';

export class Adapter {
  #ctx;
  #doors;
  /** @type {Map<string, Turn>} The latest turn, by DSH session id. */
  #turns = new Map();

  /**
   * @param {Context} ctx
   * @param {Door[]} doors
   */
  constructor(ctx, doors) {
    this.#ctx = ctx;
    this.#doors = Object.fromEntries(doors.map((door) => [door.route, door]));
  }

  /** @param {string} route */
  providerInfo(route) {
    return { id: route, name: this.#doors[route].name };
  }

  /** DSH's default retries only its own codes, so it never runs a turn twice. */
  providerRetryPolicy() {
    return undefined;
  }

  /** @param {string} route */
  async listModels(route) {
    const door = this.#doors[route];
    const ids = new Set([DEFAULT_MODEL, ...(await door.models()).map(({ id }) => id)]);
    return Promise.all([...ids].map((id) => this.resolveModel(route, id)));
  }

  /**
   * It names no context window, which keeps DSH from compacting a thread that is the agent's.
   * @param {string} route
   * @param {string} id
   */
  async resolveModel(route, id) {
    const door = this.#doors[route];
    const isDefault = id === DEFAULT_MODEL;
    const model = (await door.models()).find((m) => (isDefault ? m.is_default : m.id === id));
    const efforts = model?.efforts?.map((effort) => ({ id: effort, name: effort })) ?? [];
    return {
      provider: route,
      id,
      name: isDefault ? door.name : id,
      description: isDefault ? 'Its default model' : (model?.description ?? undefined),
      reasoning: efforts.length > 0 ? { efforts } : undefined,
    };
  }

  /** @param {Request} request */
  stream(request) {
    const door = this.#doors[request.provider];
    const agent = this.#ctx.agents.get(request.sessionId ?? '');
    if (request.purpose || !agent) {
      // For a title, DSH then takes the start of the first message.
      const cause = `${door.name} takes only the turns of a session`;
      throw new Failure('unsupported', cause, 'It compacts its thread by itself.');
    }
    let turn = this.#turns.get(agent.id);
    if (!turn?.goesOnWith(door)) {
      turn?.stop();
      turn = new Turn(this.#ctx, agent, door, request, turn);
      this.#turns.set(agent.id, turn);
    }
    return turn.step(request);
  }

  /**
   * DSH can end its turn between steps, while the agent waits for a tool.
   * @param {string} sessionId
   */
  async endTurn(sessionId) {
    const turn = this.#turns.get(sessionId);
    if (!turn) return;
    turn.isOpen = false;
    turn.stop();
    await turn.ended;
    if (this.#turns.get(sessionId) === turn) this.#turns.delete(sessionId);
  }

  async close() {
    await Promise.all([...this.#turns.keys()].map((id) => this.endTurn(id)));
    await Promise.all(Object.values(this.#doors).map((door) => door.close()));
  }
}
