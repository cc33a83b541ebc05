# Every bash that Copilot starts reads this first. If it is a hook's, errand runs the hook.
if [ -n "${COPILOT_PROJECT_DIR-}" ]; then
  exec "$ERRAND_PROGRAM" __hook "$BASH" -c "$BASH_EXECUTION_STRING"
fi
