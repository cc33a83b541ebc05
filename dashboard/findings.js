/** What the reviewers of a review found, the most severe first. */

import { get } from './api.js';
import { h } from './dom.js';
import { plural, words } from './format.js';
import { Markdown } from './markdown.js';
import { copyButton, empty, onceLoaded } from './parts.js';
import { colouredLines, languageOf } from './syntax.js';

/** @import {Child} from './dom.js' */
/** @import {Finding, OtherView, ReviewResult} from './types.js' */

/** @param {string} id A review's, or one reviewer's task's. */
export function findingsView(id) {
  const attributes = { class: 'findings', tabindex: '0', role: 'region', 'aria-label': 'Findings' };
  return onceLoaded(h('div', attributes), async () =>
    drawReview(await get(`reviews/${encodeURIComponent(id)}`)),
  );
}

/** @type {(review: ReviewResult) => Child[]} */
function drawReview({ reviewed, findings, more_findings = 0, summaries, tasks }) {
  const lacking = tasks.filter(({ state }) => state !== 'succeeded');
  const states = lacking.map(({ provider, state }) => `${provider} (${words(state)})`);
  const missing = `Nothing has come from ${states.join(', ')}.`;
  const count = plural(findings.length + more_findings, 'finding');
  // A review that nobody has finished must not read as a clean one.
  if (!summaries.length) return [empty('No review', missing)];
  return [
    h(
      'div',
      'row',
      h('h2', 'grow', `${count} in ${reviewed}`),
      findings.length > 0 &&
        copyButton('Copy findings', async () => findings.map(asText).join('\n\n')),
    ),
    lacking.length > 0 && h('div', 'notice', missing),
    ...summaries.map(({ reviewer, summary }) =>
      h('div', {}, h('strong', {}, reviewer), new Markdown().show(summary)),
    ),
    ...findings.map(findingView),
    more_findings > 0 && h('p', 'muted', `${more_findings} more are in the reviewers' answers.`),
  ];
}

/** @param {Finding} finding */
const placeOf = ({ path, line }) => (line ? `${path}:${line}` : path);

/** @param {Finding} finding */
const asText = (finding) =>
  `${placeOf(finding)}: ${finding.severity}: ${finding.title}\n${finding.detail}`;

/** @param {Finding} finding */
function findingView(finding) {
  const { severity, title, detail, reviewers, anchored, code, path, also = [] } = finding;
  const otherView = (/** @type {OtherView} */ other) =>
    h(
      'details',
      'other-view',
      h('summary', {}, `${other.reviewer} (${other.severity}): ${other.title}`),
      new Markdown().show(other.detail),
    );
  return h(
    'article',
    'card finding',
    h(
      'header',
      'row',
      h('span', { class: 'tag', 'data-severity': severity }, severity),
      h('h3', {}, title),
    ),
    h(
      'p',
      'file-title',
      h('code', {}, placeOf(finding)),
      !anchored && h('span', 'tag', 'not found in what was reviewed'),
      h('span', 'muted', reviewers.join(', ')),
    ),
    code && h('div', 'snippet', h('pre', {}, colouredLines(code, languageOf(path)).flat())),
    new Markdown().show(detail),
    also.map(otherView),
  );
}
