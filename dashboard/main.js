/** The page's frame, and which view each address shows. */

import { isSignedIn, signIn } from './api.js';
import { comparison } from './comparison.js';
import { fill, h } from './dom.js';
import { connect } from './live.js';
import { newTask } from './new-task.js';
import { empty, problemBox, tick } from './parts.js';
import { TaskList } from './task-list.js';
import { taskPage } from './task-page.js';
import { usagePage } from './usage.js';

/** @import {Child} from './dom.js' */

/**
 * By the first part of the address. A view gets the rest, and a signal that fires when it is left.
 * @type {Map<string, (until: AbortSignal, ...rest: string[]) => HTMLElement>}
 */
const VIEWS = new Map([
  ['tasks', taskPage],
  ['groups', comparison],
  ['new', newTask],
  ['usage', usagePage],
]);

const logo = () => h('img', { src: '/agents/icon.svg', alt: '' });
const address = () => location.hash.split('/').slice(1);

function welcome() {
  return empty(
    'Watch your agents work',
    'Tasks from every parent and terminal appear on the left as they start. ' +
      '`errand run -p demo hello` tries one for free.',
    h('a', { class: 'button primary', href: '#/new' }, 'Start a task'),
    h(
      'p',
      'muted keys',
      Object.entries({ j: 'older', k: 'newer', '/': 'search', n: 'new task', u: 'usage' }).map(
        ([key, does]) => h('span', {}, h('kbd', {}, key), does),
      ),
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
  const list = new TaskList();
  const main = h('main');
  const status = h('span', { class: 'connection', role: 'status' });
  const tasksLink = h('a', { href: '#/' }, 'Tasks');
  const usageLink = h('a', { href: '#/usage' }, 'Usage');
  const bar = h(
    'header',
    'bar',
    h('span', 'brand', logo(), 'errand'),
    h('nav', 'tabs', tasksLink, usageLink),
    status,
    h('a', { class: 'button primary', href: '#/new' }, 'New task'),
  );
  fill(document.body, [bar, h('div', 'frame', list.element, main)]);

  let view = new AbortController();
  const route = () => {
    const [name = '', ...rest] = address();
    if (name === 'sign-in') return location.reload();
    view.abort();
    view = new AbortController();
    document.title = 'errand';
    document.body.dataset.view = VIEWS.has(name) ? name : 'home';
    tasksLink.ariaCurrent = name === 'usage' ? null : 'page';
    usageLink.ariaCurrent = name === 'usage' ? 'page' : null;
    list.select(name === 'tasks' ? rest[0] : undefined);
    fill(main, (VIEWS.get(name) ?? welcome)(view.signal, ...rest));
  };
  addEventListener('hashchange', route);
  route();

  /** @type {Record<string, () => void>} */
  const shortcuts = {
    j: () => list.step(1),
    k: () => list.step(-1),
    '/': () => list.search.focus(),
    n: () => location.assign('#/new'),
    u: () => location.assign('#/usage'),
  };
  addEventListener('keydown', (event) => {
    const isTyping = document.activeElement?.matches('input:not([type=radio]), textarea, select');
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !shortcuts[event.key]) return;
    event.preventDefault();
    shortcuts[event.key]();
  });
  setInterval(tick, 1000);
  connect((isConnected) => {
    status.dataset.state = isConnected ? 'succeeded' : 'waiting';
    fill(status, [h('span', 'dot'), isConnected ? 'Live' : 'Reconnecting…']);
  });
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
