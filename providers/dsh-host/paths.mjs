// Where a path really leads, and who may use it.

import fs from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { BridgeError, messageOf } from './errors.mjs';

const MAX_FILE_BYTES = 64 * 1024;

/**
 * Whether `path` is `directory` or lies below it, going by their names alone.
 * @param {string} directory
 * @param {string} path
 */
export function contains(directory, path) {
  return relative(directory, path).split(sep)[0] !== '..';
}

/**
 * @param {string} first
 * @param {string} second
 */
export function overlap(first, second) {
  return contains(first, second) || contains(second, first);
}

/**
 * @param {string} path
 * @returns {string | undefined} Where the kernel takes `path`, if it leads anywhere.
 */
export function realPath(path) {
  try {
    return fs.realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** @param {string} path */
export function requireCanonicalDirectory(path) {
  if (!isAbsolute(path)) throw unsafe(path, 'must be an absolute path');
  const real = realPath(path);
  if (real === undefined) throw unsafe(path, 'does not exist or cannot be reached');
  if (real !== path) throw unsafe(path, `is not canonical; use ${real}`);
  const stats = fs.statSync(path);
  if (!stats.isDirectory()) throw unsafe(path, 'is not a directory');
  return stats;
}

/** @param {string} path */
export function requirePrivateDirectory(path) {
  requirePrivate(path, requireCanonicalDirectory(path));
}

/** @param {string} path */
export function readPrivateFile(path) {
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  let file;
  try {
    // Without O_NONBLOCK, a FIFO in the file's place would hang the host.
    file = fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  } catch (error) {
    throw unsafe(path, `must be a readable file, not a link (${messageOf(error)})`);
  }
  try {
    const stats = fs.fstatSync(file);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) {
      throw unsafe(path, 'must be a regular file of at most 64 KiB');
    }
    requirePrivate(path, stats);
    // Unlike `toString`, the decoder drops a byte order mark.
    return new TextDecoder().decode(fs.readFileSync(file));
  } finally {
    fs.closeSync(file);
  }
}

/**
 * @param {string} path
 * @param {fs.Stats} stats
 */
function requirePrivate(path, stats) {
  if (stats.uid !== process.getuid?.()) throw unsafe(path, 'must belong to the user who runs DSH');
  if (stats.mode & 0o077) throw unsafe(path, 'is open to other users; run `chmod go=` on it');
}

/**
 * @param {string} path
 * @param {string} problem
 */
export function unsafe(path, problem) {
  return new BridgeError('UNSAFE_PATH', `${path} ${problem}`);
}
