// Failures that DSH shows to the user.

export class Failure extends Error {
  /**
   * @param {string} code errand's own, or one of this plugin's.
   * @param {string} cause
   * @param {string} nextStep
   */
  constructor(code, cause, nextStep) {
    const advice = `${cause.replace(/\.$/, '')}. ${nextStep}`;
    // The picker and commands show a message alone.
    super(`${code}: ${advice}`);
    this.code = code;
    this.reason = cause;
    this.advice = advice;
  }
}
