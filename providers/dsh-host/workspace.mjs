// A session's directory: the client's own, an empty one, or a worktree.

import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { BridgeError, messageOf } from './errors.mjs';
import {
  contains,
  overlap,
  realPath,
  requireCanonicalDirectory,
  requirePrivateDirectory,
  unsafe,
} from './paths.mjs';

/** @typedef {[key: string, value: string]} GitSetting */

const GIT_TIMEOUT_MS = 30_000;

const run = promisify(execFile);

/**
 * @param {import('./config.mjs').Config} config
 * @param {string} sessionId
 * @param {{directory?: string, repository?: string, ref?: string}} request
 * @returns {Promise<string>}
 */
export async function prepareWorkspace(config, sessionId, { directory, repository, ref }) {
  if (ref && !repository) throw new BridgeError('INVALID_INPUT', '"ref" needs "repository"');
  if (directory && repository) {
    throw new BridgeError('INVALID_INPUT', 'pass "directory" or "repository", not both');
  }
  if (directory) {
    requireFitForAgent(directory, config.stateDir);
    return directory;
  }
  if (repository && !config.repositories.includes(repository)) {
    throw new BridgeError('PERMISSION_DENIED', `add ${repository} to repositories and restart DSH`);
  }
  requirePrivateDirectory(config.workspaceRoot);
  const cwd = join(config.workspaceRoot, sessionId);
  if (repository) await addWorktree(repository, ref ?? 'HEAD', cwd);
  else mkdirSync(cwd, { mode: 0o700 });
  return cwd;
}

/**
 * @param {string} directory
 * @param {string} stateDir
 */
function requireFitForAgent(directory, stateDir) {
  requireCanonicalDirectory(directory);
  if (contains(directory, realPath(homedir()) ?? homedir())) {
    throw unsafe(directory, 'holds the whole home directory; choose a project directory');
  }
  const dshHome = resolve(process.env.DSH_HOME || join(homedir(), '.dsh'));
  for (const secrets of [stateDir, realPath(dshHome) ?? dshHome]) {
    if (overlap(directory, secrets)) {
      throw unsafe(directory, `overlaps ${secrets}, which holds secrets; choose another directory`);
    }
  }
}

/**
 * @param {string} repository
 * @param {string} ref
 * @param {string} cwd
 */
async function addWorktree(repository, ref, cwd) {
  requireCanonicalDirectory(repository);
  const trusted = await safeDirectories();
  const git = await inertGit(repository, trusted);
  if ((await git('rev-parse', '--show-toplevel')) !== repository) {
    throw new BridgeError('WORKSPACE_FAILED', `${repository} is not the root of a repository`);
  }
  const commit = await git('rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`);
  mkdirSync(cwd, { mode: 0o700 });
  await git('worktree', 'add', '--detach', '--no-checkout', '--', cwd, commit);
  // A conditional include can define filters that only the new worktree sees.
  const worktreeGit = await inertGit(cwd, trusted);
  await worktreeGit('read-tree', '--reset', '-u', '--no-recurse-submodules', 'HEAD');
}

/**
 * Without the user's `safe.directory`, git refuses a repository of another owner.
 * @returns {Promise<GitSetting[]>}
 */
async function safeDirectories() {
  const key = 'safe.directory';
  // At the root, no repository can vouch for itself. git exits with 1 if there is no such setting.
  const args = ['-C', '/', 'config', '--null', '--get-all', key];
  const found = await run('git', args, { timeout: GIT_TIMEOUT_MS }).catch(() => ({ stdout: '' }));
  const directories = found.stdout.split('\0').slice(0, -1);
  return directories.map((directory) => [key, directory]);
}

/**
 * git for `cwd`, with every hook and filter that its config names turned off.
 * @param {string} cwd
 * @param {GitSetting[]} trusted
 * @returns {Promise<(...args: string[]) => Promise<string>>}
 */
async function inertGit(cwd, trusted) {
  // git before 2.31 ignores the overrides. No repository can foresee this key.
  const proof = `errand.proof${crypto.randomUUID()}`;
  /** @type {GitSetting[]} */
  const overrides = [
    ...trusted,
    ['core.hooksPath', '/dev/null'],
    ['core.fsmonitor', ''],
    [proof, 'true'],
  ];
  const keys = await runGit(cwd, overrides, ['config', '--list', '--name-only', '--null']);
  if (!keys.includes(proof)) throw new BridgeError('WORKSPACE_FAILED', 'git is older than 2.31');
  for (const key of keys.split('\0')) {
    if (/^filter\..*\.(clean|smudge|process)$/s.test(key)) overrides.push([key, '']);
    if (/^filter\..*\.required$/s.test(key)) overrides.push([key, 'false']);
    if (/^hook\..*\.command$/s.test(key))
      overrides.push([key.replace(/command$/, 'enabled'), 'false']);
  }
  return (...args) => runGit(cwd, overrides, args);
}

/**
 * @param {string} cwd
 * @param {GitSetting[]} overrides Passed by environment, since `-c` splits a key at `=`.
 * @param {string[]} args
 */
async function runGit(cwd, overrides, args) {
  /** @type {NodeJS.ProcessEnv} */
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: '1',
    // A partial clone would otherwise fetch, through a command of the repository's choosing.
    GIT_ALLOW_PROTOCOL: '',
    GIT_CONFIG_COUNT: String(overrides.length),
  };
  for (const [index, [key, value]] of overrides.entries()) {
    env[`GIT_CONFIG_KEY_${index}`] = key;
    env[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  try {
    const options = { env, timeout: GIT_TIMEOUT_MS };
    const { stdout } = await run('git', ['-C', cwd, ...args], options);
    return stdout.replace(/\n$/, '');
  } catch (error) {
    throw new BridgeError('WORKSPACE_FAILED', messageOf(error).trim());
  }
}
