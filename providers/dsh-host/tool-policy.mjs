// Which tool calls a session may make.

import { lstatSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { contains, realPath } from './paths.mjs';
import { object } from './schema.mjs';

const READING_TOOLS = ['read', 'read_image', 'glob', 'grep'];
/** DSH's file tools. Its sandbox lets them read anywhere, and some presets leave it out. */
export const CONFINED_TOOLS = [...READING_TOOLS, 'write', 'edit', 'str_replace_editor'];
const PATH_ARGUMENTS = ['file_path', 'path'];

/**
 * @param {import('./dsh-api.js').ToolCall} call
 * @param {import('./dsh.mjs').AgentPlan} plan
 * @returns {string | undefined} Why the call is denied, if it is.
 */
export function denialOf({ name, arguments: args }, { tools, cwd, permissionMode, places }) {
  if (!tools.includes(name)) return `the tool "${name}" is not allowed in this session`;
  if (!CONFINED_TOOLS.includes(name) || !object.accepts(args)) return undefined;
  const reads =
    READING_TOOLS.includes(name) || (name === 'str_replace_editor' && args.command === 'view');
  if (!reads && permissionMode === 'read-only') return 'this session is read-only';
  const logins = Object.keys(places ?? {}).filter((top) => places?.[top] === 'login');
  const paths = PATH_ARGUMENTS.map((key) => args[key]);
  if (name === 'grep' && args.path === undefined) paths.push(cwd);
  for (const path of paths) {
    if (path === undefined) continue;
    const outside = `${JSON.stringify(path)} is not a path inside ${cwd}`;
    const reached = typeof path === 'string' ? destinations(cwd, path) : undefined;
    if (!reached) return outside;
    for (const destination of reached) {
      const [top, right] = placeAround(destination, places ?? { [cwd]: 'write' });
      if (right !== 'write' && (right !== 'read' || !reads)) return outside;
      if (name === 'grep' && logins.some((login) => contains(destination, login)))
        return `${JSON.stringify(path)} holds a login; search a folder inside it`;
      // Git runs what its hooks and config name, later and outside any sandbox.
      if (!reads && relative(top, destination).toLowerCase().split(sep).includes('.git'))
        return `${JSON.stringify(path)} is one of git's own files`;
    }
  }
  return undefined;
}

/**
 * @param {string} path
 * @param {Record<string, string>} places
 * @returns {[string, string]} The deepest of the places that holds it, and the right there.
 */
function placeAround(path, places) {
  const around = Object.entries(places).filter(([top]) => contains(top, path));
  return around.sort(([one], [other]) => other.length - one.length)[0] ?? ['/', 'none'];
}

/**
 * `link/..` has two meanings: DSH's own tools drop it before they follow links, while ripgrep hands
 * it to the kernel.
 * @param {string} cwd
 * @param {string} path
 * @returns {string[] | undefined} Where it may lead, if that can be told.
 */
function destinations(cwd, path) {
  const byKernel = realPath(isAbsolute(path) ? path : `${cwd}/${path}`);
  try {
    // A file that is yet to be written is found from its nearest existing ancestor.
    const whole = resolve(cwd, path);
    let existing = whole;
    while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
    const real = realPath(existing);
    return real ? [join(real, relative(existing, whole)), byKernel ?? real] : undefined;
  } catch {
    return undefined;
  }
}
