/**
 * Keeps a click from landing on a button that the person has not seen yet. Tasks end and requests
 * come at any moment, so a button takes no click until it has stood in one place for a while.
 */

/** Longer than a double click, and than it takes to hold back a click that was meant for another. */
const SETTLING_MS = 700;

/** @type {WeakMap<Element, {place: string, timer?: ReturnType<typeof setTimeout>}>} */
const watched = new WeakMap();

/** @param {Element} button */
export const isSettling = (button) => button.ariaDisabled === 'true';

const guardedButtons = () => document.querySelectorAll('[data-guarded]');

/**
 * `aria-disabled` stands in for `disabled`, which would drop the keyboard's focus.
 * @param {HTMLButtonElement} button
 */
export function guard(button) {
  button.dataset.guarded = '';
  button.ariaDisabled = 'true';
  const filter = (/** @type {MouseEvent} */ click) => {
    // The page's own `click()` is for Enter in a field that came with the button, and is no surprise.
    // A field that outlasts its button asks `isSettling` first.
    const isUnseen = isSettling(button) || click.detail > 1;
    if (!click.isTrusted || !isUnseen) return;
    click.stopImmediatePropagation();
    click.preventDefault();
  };
  button.addEventListener('click', filter, { capture: true });
  return button;
}

/** @param {Element} button */
function placeOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return JSON.stringify([Math.round(x), Math.round(y), button.textContent]);
}

function unsettleMoved() {
  for (const button of guardedButtons()) {
    const place = placeOf(button);
    const before = watched.get(button);
    if (place === before?.place) continue;
    clearTimeout(before?.timer);
    button.ariaDisabled = 'true';
    const settle = () => button.removeAttribute('aria-disabled');
    watched.set(button, { place, timer: setTimeout(settle, SETTLING_MS) });
  }
}

/** What the person moves themselves is no surprise. */
function notePlaces() {
  for (const button of guardedButtons()) {
    const known = watched.get(button);
    if (known) known.place = placeOf(button);
  }
}

new MutationObserver(unsettleMoved).observe(document.body, {
  subtree: true,
  childList: true,
  characterData: true,
  attributeFilter: ['hidden', 'open', 'class'],
});
for (const name of ['scroll', 'resize']) addEventListener(name, notePlaces, { capture: true });
