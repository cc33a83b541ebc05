/** One field of a form: its label, its control, its help, and what is wrong with it. */

import { fill, h, redraw } from './dom.js';
import { prose } from './parts.js';

export class Field {
  #help = h('p', 'muted help');
  #mark = h('span', { class: 'muted', 'aria-hidden': 'true', hidden: true }, 'required');
  #problem = h('p', { class: 'wrong', role: 'alert' });

  /**
   * @param {string} label
   * @param {HTMLElement} content A control, or several that belong together.
   * @param {string} [help] Examples go here. Grey text in a control is only ever its real default.
   */
  constructor(label, content, help = '') {
    this.label = label;
    this.content = content;
    const id = `field-${label.replaceAll(/\W+/g, '-')}`;
    content.id = id;
    this.#help.id = `${id}-help`;
    this.#problem.id = `${id}-problem`;
    const notes = [this.#problem, this.#help];
    if (content.matches('[type=checkbox]')) {
      this.element = h('div', 'field', h('label', 'switch', content, label), notes);
    } else if (content.matches('input, textarea, select')) {
      const head = h('div', 'label', h('label', { for: id }, label), this.#mark);
      this.element = h('div', 'field', head, content, notes);
    } else {
      const head = h('legend', 'label', label, this.#mark);
      this.element = h('fieldset', 'field', head, content, notes);
    }
    content.setAttribute('aria-describedby', `${this.#problem.id} ${this.#help.id}`);
    this.element.addEventListener('input', () => this.clearProblem());
    this.help = help;
  }

  get controls() {
    const found = this.element.querySelectorAll('input, textarea, select');
    return /** @type {HTMLInputElement[]} */ ([...found]);
  }

  /** What is entered or ticked. A field that is not shown has nothing. */
  get values() {
    const counts = (/** @type {HTMLInputElement} */ control) =>
      control.checked || !control.matches('[type=checkbox], [type=radio]');
    const shown = this.element.hidden ? [] : this.controls;
    return shown.filter(counts).flatMap((control) => control.value.trim() || []);
  }

  /** @returns {string | undefined} */
  get value() {
    return this.values[0];
  }

  /** @param {string} text */
  set help(text) {
    redraw(this.#help, text, () => Boolean(text) && prose(text));
  }

  /** @param {string} text What holds if the field is left empty. */
  set fallback(text) {
    if (this.content instanceof HTMLSelectElement) this.content.options[0].text = text;
    else this.content.setAttribute('placeholder', text);
  }

  /** @param {boolean} isShown */
  set isShown(isShown) {
    this.element.hidden = !isShown;
  }

  /** @param {boolean} isRequired */
  set isRequired(isRequired) {
    this.#mark.hidden = !isRequired;
    this.content.ariaRequired = String(isRequired);
  }

  get isMissing() {
    return !this.element.hidden && !this.#mark.hidden && !this.value;
  }

  /** The browser's words, as for letters in a number. */
  get malformation() {
    const wrong = this.controls.find((control) => !control.validity.valid);
    return this.element.hidden ? undefined : wrong?.validationMessage;
  }

  /** @param {string} text */
  showProblem(text) {
    fill(this.#problem, prose(text));
    this.content.ariaInvalid = 'true';
    this.reveal();
  }

  clearProblem() {
    fill(this.#problem, null);
    this.content.ariaInvalid = null;
  }

  reveal() {
    this.element.closest('details')?.setAttribute('open', '');
  }

  focus() {
    this.controls[0]?.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: 'center' });
  }
}
