/** The attempts of a best-of-N group, side by side. */

import { cancelButton, decisionButtons } from './actions.js';
import { get, groupPath, taskPath } from './api.js';
import { changesView } from './changes.js';
import { fill, h, redraw } from './dom.js';
import { cost, plural } from './format.js';
import { coalesce, listen } from './live.js';
import { badge, checkBadge, diffSize, facts, problemBox, took } from './parts.js';

/** @import {Group, TaskDetails} from './types.js' */

/** @type {(until: AbortSignal, id: string) => HTMLElement} */
export function comparison(until, id) {
  const heading = h('header', 'heading');
  const outcome = h('div', 'alerts');
  const columns = h('div', 'attempts');
  const page = h('section', 'comparison', heading, outcome, columns);

  const load = async () => {
    /** @type {Group} */
    const { tasks } = await get(groupPath(id));
    const { description } = tasks[0].task;
    redraw(heading, tasks.length, () => [
      h('h1', {}, description),
      h('span', 'tag', `best of ${tasks.length}`),
    ]);
    redraw(columns, tasks.length, () =>
      tasks.map(() => h('article', {}, h('div', 'card'), h('div'))),
    );
    tasks.forEach((details, at) => {
      const [card, changes] = columns.children[at].children;
      redraw(card, details, () => drawCard(details, outcome));
      redraw(changes, [details.task.finished_at], () => details.changes && changesView(details));
    });
  };
  const refresh = coalesce(load, 500, (problem) => fill(page, problemBox(problem)));
  listen(until, refresh);
  refresh();
  return page;
}

/** @type {(details: TaskDetails, outcome: Element) => import('./dom.js').Child[]} */
function drawCard(details, outcome) {
  const { task, changes, check, error, usage, output } = details;
  const size = changes && [`${plural(changes.files_changed, 'file')} `, diffSize(changes)];
  const link = h('a', { href: `#/${taskPath(task.task_id)}` }, task.provider);
  return [
    h('header', 'row', h('h2', {}, link), h('span', 'muted grow', task.model), badge(task.state)),
    facts([
      ['Check', check && checkBadge(check)],
      ['Changes', size],
      ['Time', took(task)],
      ['Cost', cost(usage)],
      ['Decision', changes?.decision],
    ]),
    error && problemBox(error),
    h('div', { class: 'said answer', tabindex: '0' }, output, details.truncated && '…'),
    h(
      'div',
      'buttons',
      task.finished_at ? decisionButtons(details, outcome) : cancelButton(task, outcome),
    ),
  ];
}
