// The config file, the token and the names of the files beside them.

import { homedir } from 'node:os';
import { join } from 'node:path';
import { BridgeError, messageOf } from './errors.mjs';
import {
  overlap,
  readPrivateFile,
  requireCanonicalDirectory,
  requirePrivateDirectory,
} from './paths.mjs';
import { integer, label, list, oneOf, parseFields } from './schema.mjs';

/** @typedef {import('./schema.mjs').Fields<typeof KEYS>} Config */
/** @typedef {{socket: string, ready: string, lock: string}} StateFiles */
/** @typedef {{config: Config, token: string, files: StateFiles}} Settings */

export const pathRule = label(4096);
export const presetRule = label(128);
export const toolsRule = list(label(128), 0, 100);

const KEYS = {
  version: oneOf(1),
  stateDir: pathRule,
  workspaceRoot: pathRule,
  allowedTools: toolsRule,
  allowedPresets: list(presetRule, 1, 20),
  repositories: list(pathRule, 0, 20),
  maxSessions: integer(1, 32),
  maxTasks: integer(1, 1000),
  maxPromptBytes: integer(1, 65_536),
  maxOutputBytes: integer(128, 1_048_576),
  taskTimeoutMs: integer(100, 3_600_000),
};

/** These start work that the tool guard, a cancel or the deadline would not reach. */
const FORBIDDEN_TOOL = /^run_code$|subagent|plugin|schedule|workflow|goal/i;
const MAX_SOCKET_PATH_BYTES = 100;

/**
 * @param {string | undefined} explicitPath
 * @returns {Settings}
 */
export function loadSettings(explicitPath) {
  const path =
    explicitPath ||
    process.env.DSH_DESKTOP_BRIDGE_CONFIG ||
    join(homedir(), '.dsh-mcp-state', 'config.json');
  /** @param {string} problem */
  const invalid = (problem) => new BridgeError('CONFIG', `${path}: ${problem}`);

  const source = readPrivateFile(path);
  let json;
  try {
    json = JSON.parse(source);
  } catch (error) {
    throw invalid(`not valid JSON (${messageOf(error)})`);
  }
  const config = parseFields(json, KEYS, 'CONFIG', path);
  const { stateDir, workspaceRoot } = config;

  const forbidden = config.allowedTools.find((tool) => FORBIDDEN_TOOL.test(tool));
  if (forbidden) throw invalid(`remove "${forbidden}" from "allowedTools": it escapes the limits`);
  if (path !== join(stateDir, 'config.json')) {
    throw invalid('the file must be config.json in its own "stateDir"');
  }
  requirePrivateDirectory(stateDir);
  requirePrivateDirectory(workspaceRoot);
  config.repositories.forEach(requireCanonicalDirectory);
  const shared = [stateDir, ...config.repositories].find((other) => overlap(other, workspaceRoot));
  if (shared) throw invalid(`"workspaceRoot" must not overlap ${shared}`);

  const files = {
    socket: join(stateDir, 'bridge.sock'),
    ready: join(stateDir, 'ready.json'),
    lock: join(stateDir, 'bridge.lock'),
  };
  if (Buffer.byteLength(files.socket) > MAX_SOCKET_PATH_BYTES) {
    throw invalid(`use a shorter "stateDir": ${files.socket} is over 100 bytes`);
  }
  const tokenPath = join(stateDir, 'auth.token');
  const token = readPrivateFile(tokenPath).trim();
  if (!/^[\da-f]{64}$/.test(token)) {
    throw new BridgeError('CONFIG', `${tokenPath} must hold 64 lowercase hex digits`);
  }
  return { config, token, files };
}
