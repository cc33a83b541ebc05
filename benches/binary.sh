# shellcheck shell=bash
# Sourced. Builds a release, unless ERRAND_BIN names the binary to use.
if [[ -z ${ERRAND_BIN:-} ]]; then
  (cd "$here/.." && cargo build --release --locked)
  export ERRAND_BIN=${CARGO_TARGET_DIR:-$here/../target}/release/errand
elif [[ ! -x $ERRAND_BIN ]]; then
  echo "$0: ERRAND_BIN is not an executable: $ERRAND_BIN" >&2
  exit 2
fi
