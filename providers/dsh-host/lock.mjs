// One host serves a state directory. Its lock passes to another only once it is dead.

import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { connect } from 'node:net';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { codeOf } from './errors.mjs';
import { readPrivateFile, requirePrivateDirectory } from './paths.mjs';

/** A host that has held the lock for this long has had time to open its socket. */
const START_UP_MS = 30_000;

/**
 * @param {import('./config.mjs').StateFiles} files
 * @returns {Promise<(() => void) | undefined>} How to unlock, or nothing if a live host is there.
 */
export async function tryLock({ lock, socket }) {
  const ownerPath = join(lock, 'owner.json');
  const readOwner = () => (fs.existsSync(ownerPath) ? readPrivateFile(ownerPath) : '');
  const owner = JSON.stringify({ pid: process.pid, ownership: randomUUID() });

  const socketState = await probe(socket);
  if (socketState === 'listening') return undefined;

  if (!createsNew(() => fs.mkdirSync(lock, { mode: 0o700 }))) {
    requirePrivateDirectory(lock);
    const previous = readOwner();
    const ageMs = Date.now() - fs.statSync(lock).mtimeMs;
    if (!isDead(pidOf(previous), ageMs, socketState)) return undefined;
    // Several hosts may find the same dead owner. Only one can create the claim named after it.
    const claim = join(lock, `claim-${createHash('sha256').update(previous).digest('hex')}`);
    if (!createsNew(() => fs.mkdirSync(claim)) || readOwner() !== previous) return undefined;
  }
  fs.writeFileSync(ownerPath, owner, { mode: 0o600 });
  return () => {
    if (readOwner() === owner) fs.rmSync(lock, { recursive: true });
  };
}

/**
 * @param {number | undefined} pid
 * @param {number} lockAgeMs
 * @param {'refused' | 'absent'} socketState
 */
function isDead(pid, lockAgeMs, socketState) {
  const hadTimeToStart = lockAgeMs > START_UP_MS;
  if (pid === undefined) return hadTimeToStart;
  try {
    process.kill(pid, 0);
  } catch {
    // Gone, or now a process of another user, who cannot have made this private lock.
    return true;
  }
  // The pid is in use, but perhaps by an unrelated process that was given it later.
  return hadTimeToStart && (socketState === 'refused' || lockAgeMs > uptime() * 1000);
}

/**
 * @param {string} owner The text of `owner.json`, which a crash may have left incomplete.
 * @returns {number | undefined}
 */
function pidOf(owner) {
  try {
    const { pid } = JSON.parse(owner);
    return Number.isInteger(pid) && pid > 0 ? pid : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} socket
 * @returns {Promise<'listening' | 'refused' | 'absent'>}
 */
async function probe(socket) {
  const connection = connect(socket);
  try {
    await once(connection, 'connect');
    return 'listening';
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return 'absent';
    if (codeOf(error) === 'ECONNREFUSED') return 'refused';
    if (codeOf(error) === 'EAGAIN') return 'listening';
    throw error;
  } finally {
    connection.destroy();
  }
}

/** @param {() => void} create */
function createsNew(create) {
  try {
    create();
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}
