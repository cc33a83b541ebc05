/** The form for a task or a review: what it offers, keeps and checks before it is sent. */

import { fill, h } from './dom.js';
import { Draft } from './draft.js';
import { adapt } from './form-defaults.js';
import { layOut, makeFields } from './task-fields.js';

/** @import {Field} from './field.js' */
/** @import {Projects, Providers} from './types.js' */

export class TaskForm {
  /** @type {Providers} */
  #offered = { providers: [], routes: {}, defaults: {}, roles: [] };
  #directories = h('datalist', { id: 'directories' });

  fields = makeFields();
  element = h(
    'form',
    { class: 'card', novalidate: true, submit: (event) => event.preventDefault() },
    layOut(this.fields),
    this.#directories,
  );
  draft = new Draft('errand-new-task', this.element);

  constructor() {
    const { prompt, providers, diff, role } = this.fields;
    for (const field of [prompt, providers, diff]) field.isRequired = true;
    role.element.addEventListener('input', () => this.#tickProviderOfRole());
    this.element.addEventListener('input', () => adapt(this.fields, this.#offered));
    this.#restore();
  }

  get isReview() {
    return this.fields.kind.value === 'review';
  }

  /** @type {(offered: Providers, recent: Projects) => void} */
  offer(offered, { projects }) {
    const { providers, role, cwd } = this.fields;
    this.#offered = offered;
    const installed = offered.providers.filter((each) => each.installed).map(({ name }) => name);
    const usual = offered.default_provider ?? installed.find((name) => name !== 'demo') ?? 'demo';
    const choice = (/** @type {string} */ value) => {
      const box = h('input', {
        type: 'checkbox',
        name: 'providers',
        value,
        checked: value === usual,
      });
      return h('label', 'choice', box, value);
    };
    fill(providers.content, [...installed, ...Object.keys(offered.routes)].map(choice));
    role.content.append(...offered.roles.map(({ name }) => new Option(name, name)));

    const paths = projects.filter((project) => project.exists).map((project) => project.path);
    this.#directories.append(...paths.map((path) => new Option(path)));
    const listed = new URLSearchParams(location.search).get('project');
    cwd.controls[0].defaultValue = listed ?? paths[0] ?? '';
    this.#restore();
    this.#keepPrefilled();
    this.element.addEventListener('input', () => this.#keepPrefilled());
  }

  /** The next visit may prefill other values, which must not change where a draft runs. */
  #keepPrefilled() {
    if (this.draft.isBegun) for (const name of ['cwd', 'providers']) this.draft.save(name);
  }

  #restore() {
    this.draft.restore();
    adapt(this.fields, this.#offered);
    for (const field of Object.values(this.fields)) if (field.value) field.reveal();
  }

  #tickProviderOfRole() {
    const role = this.#offered.roles.find(({ name }) => name === this.fields.role.value);
    if (!role?.provider) return;
    for (const box of this.fields.providers.controls) box.checked = box.value === role.provider;
    this.draft.save('providers');
  }

  /** Marks each field that is missing or malformed, and goes to the first. */
  validate() {
    let first;
    for (const field of Object.values(this.fields)) {
      const fault = this.#faultOf(field);
      field.clearProblem();
      if (!fault) continue;
      field.showProblem(fault);
      first ??= field;
    }
    first?.focus();
    return !first;
  }

  /** @param {Field} field */
  #faultOf(field) {
    const { providers, cwd } = this.fields;
    if (field.isMissing) return field === providers ? 'Tick at least one agent.' : 'Fill this in.';
    if (field === cwd && /^[^/~]/.test(cwd.value ?? '')) return 'Give the whole path.';
    return field.malformation;
  }
}
