/**
 * The list's search and filters. They are kept in the address's query, which links to `#/…` leave
 * as it is.
 */

import { get } from './api.js';
import { fill, h } from './dom.js';
import { baseName, words } from './format.js';
import { coalesce, FOREVER, listen } from './live.js';

/** @import {Projects, Providers, Task} from './types.js' */
/** @typedef {Record<'search' | 'state' | 'provider' | 'project', string>} Filter */

const STATES = 'queued running waiting cancelling succeeded failed timed_out cancelled orphaned';

export class ListFilters {
  search = h('input', {
    type: 'search',
    placeholder: 'Search tasks',
    'aria-label': 'Search tasks',
  });
  #state = new Menu('State', 'All states', (states) => states.map(words));
  #provider = new Menu('Provider', 'All agents', (names) => names);
  #project = new Menu('Project', 'All projects', projectNames);
  /** @type {Set<string>} Those of the tasks that were listed. */
  #directories = new Set();
  #onChange;

  element = h(
    'search',
    { class: 'filters', input: () => this.#writeAddress() },
    this.search,
    this.#state.element,
    this.#provider.element,
    this.#project.element,
  );

  // The list shows the same refusal.
  #refreshMenus = coalesce(
    () => this.#fetchMenus(),
    1000,
    () => {},
  );

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#state.offer(STATES.split(' '));
    this.#readAddress();
    addEventListener('popstate', () => {
      this.#readAddress();
      onChange();
    });
    listen(FOREVER, ({ name }) => name === 'ready' && this.#refreshMenus());
  }

  /** @returns {Filter} */
  get value() {
    return {
      search: this.search.value.trim(),
      state: this.#state.element.value,
      provider: this.#provider.element.value,
      project: this.#project.element.value,
    };
  }

  get isSet() {
    return Object.values(this.value).some(Boolean);
  }

  clear() {
    this.#show(new URLSearchParams());
    this.#writeAddress();
    this.search.focus();
  }

  /**
   * Keeps the menus complete as tasks come from new projects, or from providers that are gone.
   * @param {Task[]} tasks
   */
  notice(tasks) {
    this.#provider.offer(tasks.map((task) => task.provider));
    const known = this.#directories.size;
    for (const { cwd } of tasks) if (cwd) this.#directories.add(cwd);
    if (this.#directories.size > known) this.#refreshMenus();
  }

  async #fetchMenus() {
    /** @type {Projects} */
    const { projects } = await get('projects');
    this.#project.offer(projects.map((project) => project.path));
    /** @type {Providers} */
    const { providers } = await get('providers');
    this.#provider.offer(providers.filter((each) => each.installed).map((each) => each.name));
  }

  #readAddress() {
    this.#show(new URLSearchParams(location.search));
  }

  /** @param {URLSearchParams} query */
  #show(query) {
    const search = query.get('search') ?? '';
    if (search !== this.value.search) this.search.value = search;
    this.#state.choose(query.get('state') ?? '');
    this.#provider.choose(query.get('provider') ?? '');
    this.#project.choose(query.get('project') ?? '');
  }

  #writeAddress() {
    const address = new URL(location.href);
    const given = Object.entries(this.value).filter(([, value]) => value);
    address.search = String(new URLSearchParams(given));
    history.replaceState(null, '', address);
    this.#onChange();
  }
}

/** A choice of one value or all. It only grows, so that what is chosen stays among its options. */
class Menu {
  /** @type {Set<string>} */
  #values = new Set();
  #all;
  #names;

  /**
   * @param {string} label
   * @param {string} all
   * @param {(values: string[]) => string[]} names
   */
  constructor(label, all, names) {
    this.#all = new Option(all, '');
    this.#names = names;
    this.element = h('select', { 'aria-label': label }, this.#all);
  }

  /** @param {string[]} more */
  offer(more) {
    const added = more.filter((value) => value && !this.#values.has(value));
    if (!added.length) return;
    for (const value of added) this.#values.add(value);
    const chosen = this.element.value;
    const values = [...this.#values];
    const options = this.#names(values).map((name, at) => new Option(name, values[at]));
    fill(this.element, [this.#all, ...options]);
    this.element.value = chosen;
  }

  /** @param {string} value */
  choose(value) {
    this.offer([value]);
    this.element.value = value;
  }
}

/**
 * Each folder's name, with its whole path where two have the same.
 * @param {string[]} paths
 */
function projectNames(paths) {
  const byName = Map.groupBy(paths, baseName);
  const isShared = (/** @type {string} */ path) => byName.get(baseName(path))?.length !== 1;
  return paths.map((path) => (isShared(path) ? `${baseName(path)} (${path})` : baseName(path)));
}
