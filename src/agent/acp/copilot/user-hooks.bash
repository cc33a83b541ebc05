# Every bash that Copilot starts reads this first. For a hook, it ends the shell unless errand lets the hook run.
if [ -n "${COPILOT_PROJECT_DIR-}" ]; then
  unset BASH_ENV ERRAND_OWN_SHELL_IF
  errand_event=$("$ERRAND_PROGRAM" __sift-hook) || exit
  [ -n "$errand_event" ] || exit 0
  exec <<<"$errand_event"
fi
