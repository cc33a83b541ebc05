/** The page's frame, and which view each address shows. */

import { isSignedIn, signIn, UNREACHABLE } from './api.js';
import { comparison } from './comparison.js';
import { fill, h, redraw } from './dom.js';
import { connect, FOREVER, listen } from './live.js';
import { newTask } from './new-task.js';
import { empty, problemBox, prose, tick } from './parts.js';
import { readServerClock } from './server-clock.js';
import { TaskList } from './task-list.js';
import { taskPage } from './task-page.js';
import { setPageTitle } from './title.js';
import { usagePage } from './usage.js';
import { openMostUrgent, waitingNotice } from './waiting.js';

/** @import {Child} from './dom.js' */

/**
 * By the first part of the address. A view gets the second, and a signal that fires when it is left.
 * It lasts while those two stay the same, and follows the rest of the address by itself.
 * @type {Map<string, (until: AbortSignal, id: string) => HTMLElement>}
 */
const VIEWS = new Map([
  ['tasks', taskPage],
  ['groups', comparison],
  ['new', newTask],
  ['usage', usagePage],
]);

const KEYS = { j: 'older', k: 'newer', '/': 'search', n: 'new task', u: 'usage', w: 'waiting' };

const logo = () => h('img', { src: '/agents/icon.svg', alt: '' });
const address = () => location.hash.split('/').slice(1);
const place = () => address().slice(0, 2).join('/');

function welcome() {
  return empty(
    'Watch your agents work',
    'Tasks from every parent and terminal appear on the left as they start. ' +
      '`errand run -p demo hello` tries one for free.',
    h('a', { class: 'button primary', href: '#/new' }, 'Start a task'),
    h(
      'p',
      'muted keys',
      Object.entries(KEYS).map(([key, does]) => h('span', {}, h('kbd', {}, key), does)),
    ),
  );
}

/** @param {Child} problem */
function showSignIn(problem) {
  const text =
    'Run `errand serve --open` in a terminal. Over SSH, `errand serve --link` prints a link.';
  fill(document.body, h('main', 'sign-in', logo(), empty('Sign in to errand', text, problem)));
  addEventListener('hashchange', () => location.reload());
}

function showDashboard() {
  const main = h('main');
  const focusView = () => {
    /** @type {HTMLElement | null} */
    const target = main.querySelector('[data-takes-focus]') ?? main.querySelector('div');
    target?.focus({ preventScroll: true });
  };
  const list = new TaskList(focusView);
  const status = h('span', { class: 'connection', role: 'status' });
  const outage = h('div', { class: 'outage', role: 'status' });
  const tasksLink = h('a', { href: '#/' }, 'Tasks');
  const usageLink = h('a', { href: '#/usage' }, 'Usage');
  const bar = h(
    'header',
    'bar',
    h('span', 'brand', logo(), h('span', {}, 'errand')),
    h('nav', 'tabs', tasksLink, usageLink),
    waitingNotice(),
    status,
    h('a', { class: 'button primary', href: '#/new' }, 'New task'),
  );
  fill(document.body, [bar, outage, h('div', 'frame', list.element, main)]);

  let view = new AbortController();
  let shownPlace = '';
  const route = () => {
    const [name = '', id] = address();
    shownPlace = place();
    if (name === 'sign-in') return location.reload();
    view.abort();
    view = new AbortController();
    setPageTitle('');
    document.body.dataset.view = VIEWS.has(name) ? name : 'home';
    tasksLink.ariaCurrent = name === 'usage' ? null : 'page';
    usageLink.ariaCurrent = name === 'usage' ? 'page' : null;
    list.select(name === 'tasks' ? id : undefined);
    const page = (VIEWS.get(name) ?? welcome)(view.signal, id);
    page.tabIndex = -1;
    fill(main, page);
  };
  addEventListener('hashchange', () => {
    if (place() === shownPlace) return;
    route();
    // The keyboard goes on from the new view, unless it is busy in the list.
    if (!main.checkVisibility()) list.focus();
    else if (!list.hasFocus()) focusView();
  });
  route();

  const search = () => {
    if (!list.element.checkVisibility()) {
      history.pushState(null, '', '#/');
      route();
    }
    list.focusSearch();
  };
  bindShortcuts({
    j: () => list.step(1),
    k: () => list.step(-1),
    '/': search,
    n: () => location.assign('#/new'),
    u: () => location.assign('#/usage'),
    w: openMostUrgent,
  });
  setInterval(tick, 1000);
  // The list shows the same refusal.
  const setClocks = () => readServerClock().then(tick, () => {});
  listen(FOREVER, ({ name }) => name === 'ready' && setClocks());
  // A tab that is opened hidden has no stream yet.
  setClocks();
  connect((isConnected) => showConnection(isConnected, status, outage));
}

/** @param {Record<string, () => void>} shortcuts */
function bindShortcuts(shortcuts) {
  const entries = 'form *, dialog *, textarea, select, input:not([type=radio], [type=checkbox])';
  addEventListener('keydown', (event) => {
    const isTyping = document.activeElement?.matches(entries);
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !shortcuts[event.key]) return;
    event.preventDefault();
    shortcuts[event.key]();
  });
}

/** @type {(isConnected: boolean, status: HTMLElement, outage: HTMLElement) => void} */
function showConnection(isConnected, status, outage) {
  status.dataset.state = isConnected ? 'succeeded' : 'waiting';
  redraw(status, isConnected, () => [
    h('span', 'dot'),
    h('span', 'word', isConnected ? 'Live' : 'Reconnecting…'),
  ]);
  const warning = `${UNREACHABLE.message}, so this page may be out of date. ${UNREACHABLE.hint}`;
  redraw(outage, isConnected, () => !isConnected && prose(warning));
  if (!isConnected) return;
  for (const box of document.querySelectorAll('[data-code=unreachable]')) box.remove();
}

async function start() {
  const [name, ticket] = address();
  let problem;
  if (name === 'sign-in') {
    history.replaceState(null, '', '#/');
    problem = await signIn(ticket).then(() => undefined, problemBox);
  }
  if (isSignedIn()) showDashboard();
  else showSignIn(problem);
}

start();
