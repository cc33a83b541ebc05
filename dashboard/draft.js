/** What was entered in a form, kept for as long as its tab is open. */

export class Draft {
  /** @type {Record<string, string[]>} Only the fields that were changed or saved. */
  #values;
  #key;
  #form;

  /**
   * @param {string} key
   * @param {HTMLFormElement} form
   */
  constructor(key, form) {
    this.#key = key;
    this.#form = form;
    this.#values = JSON.parse(sessionStorage.getItem(key) ?? '{}');
    form.addEventListener('input', ({ target }) => {
      this.save(/** @type {HTMLInputElement} */ (target).name);
    });
  }

  get isBegun() {
    return Object.keys(this.#values).length > 0;
  }

  /** @param {string} name */
  has(name) {
    return name in this.#values;
  }

  /** @param {string} name */
  save(name) {
    this.#values[name] = new FormData(this.#form).getAll(name).map(String);
    try {
      sessionStorage.setItem(this.#key, JSON.stringify(this.#values));
    } catch {
      // Only a text far beyond a prompt's limit does not fit.
    }
  }

  /** Call it again once the form has more controls. */
  restore() {
    for (const control of /** @type {HTMLInputElement[]} */ ([...this.#form.elements])) {
      if (!this.has(control.name)) continue;
      const values = this.#values[control.name];
      if (control.matches('[type=checkbox], [type=radio]')) {
        control.checked = values.includes(control.value);
      } else if (control.value !== values[0]) control.value = values[0] ?? '';
      // A choice that is no longer offered gives way to the first.
      if (control instanceof HTMLSelectElement && control.selectedIndex < 0)
        control.selectedIndex = 0;
    }
  }

  discard() {
    sessionStorage.removeItem(this.#key);
  }
}
