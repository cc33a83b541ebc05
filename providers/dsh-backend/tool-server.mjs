// Offers DSH's tools to agents as an MCP server. It runs none of them.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Peer } from './peer.mjs';

/** @import { AddressInfo, Socket } from 'node:net' */
/** @import { Content, McpServer } from './acp.js' */
/** @import { ToolSchema } from './dsh-api.js' */
/** @typedef {{content: Content[], isError: boolean}} ToolResult */
/** @typedef {(name: string, input: unknown) => Promise<ToolResult>} CallTool */

export const SERVER_NAME = 'dsh';
const PROTOCOL_VERSION = '2025-06-18';
const TOKEN_BYTES = 32;

/** errand takes only servers on stdio, so it is given this program, which leads back to DSH. */
const RELAY = `const { RELAY_PORT, RELAY_PASS } = process.env;
const socket = require('node:net').connect(Number(RELAY_PORT), '127.0.0.1');
socket.write(RELAY_PASS);
process.stdin.pipe(socket).on('close', () => process.exit()).pipe(process.stdout);`;

/**
 * Serves one turn. Only a connection that starts with the entry's token is answered.
 * @param {ToolSchema[]} tools
 * @param {CallTool} call
 * @returns {Promise<{entry: McpServer, close: () => void}>}
 */
export async function serveTools(tools, call) {
  const token = randomBytes(TOKEN_BYTES).toString('hex');
  /** @type {Set<Socket>} */
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    socket.on('readable', function admit() {
      const given = socket.read(token.length);
      if (!given) return;
      socket.off('readable', admit);
      if (String(given) === token) new Peer(socket, socket, handlers(tools, call));
      else socket.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {AddressInfo} */ (server.address());
  const env = [
    { name: 'RELAY_PORT', value: String(port) },
    { name: 'RELAY_PASS', value: token },
  ];
  return {
    entry: { name: SERVER_NAME, command: process.execPath, args: ['-e', RELAY], env },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/**
 * @param {ToolSchema[]} tools
 * @param {CallTool} call
 * @returns {import('./peer.mjs').Handlers}
 */
function handlers(tools, call) {
  // The agent adds an `mcp__` prefix of its own, and names have a length limit.
  const offered = new Map(tools.map((tool) => [tool.name.replace(/^mcp__/, ''), tool]));
  return {
    initialize: () => ({
      protocolVersion: PROTOCOL_VERSION,
      capabilities: { tools: {} },
      serverInfo: { name: SERVER_NAME, version: '1' },
    }),
    ping: () => ({}),
    'tools/list': () => ({
      tools: [...offered].map(([name, { description, parameters }]) => ({
        name,
        description,
        inputSchema: parameters,
      })),
    }),
    'tools/call': (params) => {
      const tool = offered.get(params.name);
      if (!tool) throw new Error(`DSH has no tool ${params.name}`);
      return call(tool.name, params.arguments ?? {});
    },
  };
}
