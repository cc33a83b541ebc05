// Carries a DSH session's permissions to errand, and an agent's requests to DSH's user.

/** @import { ConfigOption, PermissionRequest, Question } from './acp.js' */
/** @import { Agent, Context } from './dsh-api.js' */

/** errand has no level without a sandbox. */
const WRITING_MODES = ['workspace-write', 'danger-full-access'];
const APPROVAL_STYLE =
  '<style>[data-approval-scroll] { white-space: pre-wrap; overflow-wrap: anywhere }</style>';

/**
 * The sandbox and the approval policy are read apart, and one that cannot be read is the strictest.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {ConfigOption[]} offered
 * @param {boolean} isPlanning
 */
export function permissionOptions(ctx, { session }, offered, isPlanning) {
  const mode = readSafely(() => ctx.get('sandboxPolicy')?.resolve({ session }).mode);
  const policy = readSafely(() => ctx.get('approval')?.effectivePolicy(session));
  const mayWrite = WRITING_MODES.includes(mode ?? '') && !isPlanning;
  const wanted = ['none', 'read', ...(mayWrite ? ['write'] : [])];
  const levels = offered.find(({ id }) => id === 'access')?.options ?? [];
  return {
    access: wanted.findLast((level) => levels.some(({ value }) => value === level)) ?? 'none',
    approvals: policy === 'ask' ? 'ask' : 'reject',
  };
}

/** @param {() => string | undefined} read */
function readSafely(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/**
 * DSH's panel joins lines, so a comment would seem to take in the command below it. That goes for
 * the requests of DSH's own tools too.
 * @param {Context} ctx
 */
export function keepLinesInApprovals(ctx) {
  ctx.inject(['webServer'], (scope) => {
    const addStyle = (/** @type {string} */ html) => html.replace('</head>', `${APPROVAL_STYLE}$&`);
    scope.effect(() => scope.webServer.tapIndex(addStyle));
  });
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {PermissionRequest} request
 * @param {AbortSignal} signal
 */
export async function askApproval(ctx, agent, { toolCall }, signal) {
  const { tool, detail } = toolCall.rawInput;
  // The mark tells the end of a line from a long line's wrap.
  const reason = `${tool}:\n${detail.replaceAll('\n', ' ⏎\n')}`;
  const outcome = await ctx.get('approval')?.request({ agent, toolName: tool, reason, signal });
  const optionId = outcome === 'allowed-once' ? 'allow' : 'reject';
  return { outcome: { outcome: 'selected', optionId } };
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Question} request
 * @param {AbortSignal} signal
 */
export async function askQuestion(ctx, agent, request, signal) {
  const { question, options } = request._meta.errand;
  const choices = options.map((label) => ({ label }));
  const given = await ask(ctx, agent, { question, options: choices }, signal);
  const answer = given?.custom || given?.selected[0];
  return answer ? { action: 'accept', content: { answer } } : { action: 'decline' };
}

/**
 * Shows DSH's question card. There is no answer if the user dismisses it.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {{question: string, options: {label: string}[], multiSelect?: boolean}} question
 * @param {AbortSignal} signal
 */
export async function ask(ctx, agent, question, signal) {
  const asked = { agent, questions: [{ id: 'answer', ...question }], signal };
  const reply = await ctx
    .get('userQuestions')
    ?.ask(asked)
    .catch(() => undefined);
  return reply?.answers[0];
}
