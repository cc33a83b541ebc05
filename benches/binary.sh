# shellcheck shell=bash
# Sourced. Builds the release that is packed for users, unless ERRAND_BIN names the binary to use.
if [[ -z ${ERRAND_BIN:-} ]]; then
  binaries=${CARGO_TARGET_DIR:-$here/../target}/binaries
  "$here/../packaging/build" "$binaries" >&2
  ERRAND_BIN=$binaries/$(rustc --print host-tuple)/errand
  export ERRAND_BIN
elif [[ ! -x $ERRAND_BIN ]]; then
  echo "$0: ERRAND_BIN is not an executable: $ERRAND_BIN" >&2
  exit 2
fi
