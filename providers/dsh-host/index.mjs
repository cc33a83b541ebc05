// A DSH plugin that lets local programs delegate to the running host over a private Unix socket.
// docs/dsh-desktop.md describes its config, and docs/dsh-protocol.md its protocol.

import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadSettings } from './config.mjs';
import { describeHost } from './dsh.mjs';
import { messageOf } from './errors.mjs';
import { tryLock } from './lock.mjs';
import { EXTRAS, operationsFor } from './operations.mjs';
import { Registry } from './registry.mjs';
import { listen } from './server.mjs';

/** @import { Context } from './dsh-api.js' */
/** @import { Settings } from './config.mjs' */

export const name = 'errand-dsh-host';

const SERVICES = [
  'agents',
  'agentPresets',
  'agentDefaultModel',
  'approval',
  'llm',
  'permissionPresets',
  'tools',
];

const LOCK_RETRY_MS = 1000;

/**
 * @param {Context} ctx
 * @param {{configPath?: string}} [row] The `config` of the plugin's row in the DSH profile.
 */
export function apply(ctx, row) {
  // With an exported `inject`, a profile without presets, such as headless, would refuse to start.
  ctx.inject(SERVICES, (host) => serveWhileLoaded(host, row?.configPath));
}

/**
 * @param {Context} ctx
 * @param {string | undefined} configPath
 */
function serveWhileLoaded(ctx, configPath) {
  ctx.effect(() => {
    const unloading = new AbortController();
    // A fault here is reported, not thrown: it must not stop the user's DSH from starting.
    const served = serve(ctx, configPath, unloading.signal).catch((error) => {
      if (error.name !== 'AbortError') report(`not serving: ${messageOf(error)}`);
    });
    return () => {
      unloading.abort();
      return served;
    };
  });
}

/**
 * Serves the socket until `unloading` fires, then leaves nothing behind.
 * @param {Context} ctx
 * @param {string | undefined} configPath
 * @param {AbortSignal} unloading
 */
async function serve(ctx, configPath, unloading) {
  const unloaded = new Promise((resolve) => unloading.addEventListener('abort', resolve));
  const settings = loadSettings(configPath);
  // The loader waits for `apply`, so yield before waiting for the loader.
  await sleep(0);
  await Promise.race([ctx.get('loader')?.await(), unloaded]);
  const unlock = await waitForLock(settings, unloading);
  const { socket, ready } = settings.files;
  const removeFiles = () => {
    for (const file of [ready, socket]) rmSync(file, { force: true });
  };
  try {
    removeFiles();
    const host = describeHost();
    const registry = new Registry(ctx, settings.config);
    const close = await listen(settings, operationsFor(ctx, settings.config, host, registry));
    try {
      const { adapter } = host;
      const instance = { version: 1, pid: process.pid, instanceId: randomUUID(), adapter };
      writeFileSync(ready, JSON.stringify({ ...instance, extras: EXTRAS }), {
        mode: 0o600,
        flag: 'wx',
      });
      await unloaded;
    } finally {
      await registry.shutDown();
      await close();
    }
  } finally {
    removeFiles();
    unlock();
  }
}

/**
 * Stands by while another host serves, which also covers this plugin's own reload.
 * @param {Settings} settings
 * @param {AbortSignal} signal
 */
async function waitForLock({ files }, signal) {
  for (let attempt = 0; ; attempt += 1) {
    signal.throwIfAborted();
    const unlock = await tryLock(files);
    if (unlock) return unlock;
    if (attempt === 0) report(`standing by: another DSH holds ${files.lock}`);
    await sleep(LOCK_RETRY_MS, undefined, { signal, ref: false });
  }
}

/** @param {string} message */
function report(message) {
  process.stderr.write(`${name}: ${message}\n`);
}
