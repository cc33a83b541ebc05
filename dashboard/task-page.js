/** One task: its transcript or changes in the middle, what it asks and is told below, its facts beside. */

import { get, taskPath } from './api.js';
import { Composer } from './composer.js';
import { Decision } from './decision.js';
import { fill, h, redraw } from './dom.js';
import { keepCurrent } from './live.js';
import { problemBox } from './parts.js';
import { Pulse } from './pulse.js';
import { relate } from './relatives.js';
import { Requests } from './requests.js';
import { SidePanel } from './side-panel.js';
import { TaskHeading } from './task-heading.js';
import { TaskTabs } from './task-tabs.js';
import { setPageTitle } from './title.js';

/** @import {Relation} from './relatives.js' */
/** @import {RelatedTasks, TaskDetails, TaskOptions} from './types.js' */

/** @type {(until: AbortSignal, id: string) => HTMLElement} */
export const taskPage = (until, id) => new TaskPage(id, until).element;

class TaskPage {
  #failure = h('div', 'alerts');
  #outcome = h('div', 'alerts');
  #heading = new TaskHeading(this.#outcome);
  #requests = new Requests();
  #side = new SidePanel();
  #decision;
  #tabs;
  #pulse;
  #composer;
  /** @type {TaskOptions | undefined} They never change. */
  #options;
  #id;
  #until;

  /**
   * @param {string} id
   * @param {AbortSignal} until
   */
  constructor(id, until) {
    this.#id = id;
    this.#until = until;
    this.#decision = new Decision(id, this.#outcome, () => refresh());
    this.#tabs = new TaskTabs(id, this.#decision.choice, until);
    this.#pulse = new Pulse(id, until);
    this.#composer = new Composer(id);
    this.element = this.#layOut();
    const refresh = keepCurrent(until, {
      load: () => this.#load(),
      // Any task that starts or ends may be a relative.
      concerns: ({ task_id, kind }) => task_id === id || kind === 'state',
      onRefusal: (problem) => fill(this.#outcome, problemBox(problem)),
    });
  }

  #layOut() {
    const toolbar = h('div', 'toolbar', this.#tabs.links, this.#decision.element);
    const above = h('div', 'above', this.#heading.element, toolbar, this.#failure, this.#outcome);
    const below = h(
      'div',
      'below',
      this.#pulse.element,
      this.#requests.element,
      this.#composer.element,
    );
    return h('div', 'task', h('div', 'layout', above, this.#tabs.body, below, this.#side.element));
  }

  async #load() {
    const path = taskPath(this.#id);
    /** @type {[TaskDetails, RelatedTasks, TaskOptions]} */
    const [details, { tasks: related }, options] = await Promise.all([
      get(path),
      get(`${path}/related`),
      // A task is shown also if what it was asked cannot be read.
      this.#options ?? get(`${path}/options`).catch(() => ({})),
    ]);
    this.#options = options;
    if (this.#until.aborted) return;
    // The address may hold just the start of the id.
    if (details.task_id !== this.#id) return location.replace(`#/${taskPath(details.task_id)}`);
    const relation = /** @type {Relation} */ (relate(related.toReversed()).get(this.#id));
    await this.#draw(details, options, relation);
  }

  /** @type {(details: TaskDetails, options: TaskOptions, relation: Relation) => Promise<void>} */
  async #draw(details, options, relation) {
    const { task, error, pending = [] } = details;
    setPageTitle(task.description);
    this.#heading.update(details, relation);
    redraw(this.#failure, error, () => error && error.code !== 'cancelled' && problemBox(error));
    this.#requests.update(task, pending);
    this.#composer.update(task, options, relation);
    this.#side.update(details, options);
    await Promise.all([
      this.#tabs.update(details, relation),
      this.#pulse.update(details),
      this.#decision.update(details),
    ]);
  }
}
