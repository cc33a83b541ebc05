// Failures that a client or the user is meant to read.

export class BridgeError extends Error {
  /**
   * @param {string} code One of the protocol's error codes.
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {unknown} error
 * @returns {string | undefined} A system error's code, such as `ENOENT`.
 */
export function codeOf(error) {
  return /** @type {NodeJS.ErrnoException} */ (error).code;
}
