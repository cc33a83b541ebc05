# Turns DSH's headless profile into errand's agent. DSH passes over an id that it does not have.
- insert:
    - {id: errand-headless, name: '{scratch}/headless.mjs'}
- {id: headless-startup, disabled: true}
- {id: headless-runner, disabled: true}

# A background job would outlive the turn.
- {id: tool-bash, config: {enableRunInBackground: false}}

# No title is bought, and no history is kept.
- {id: session-title-llm, disabled: true}
- {id: session-persistence-jsonl, disabled: true}
- {id: session-checkpoint-policy, disabled: true}
- {id: session-telemetry-otel, disabled: true}

# No task gets these tools. Left out, they cost neither start-up time nor lines of the system prompt.
- {id: agent-instructions, disabled: true}
- {id: code-runtime, disabled: true}
- {id: command-feedback, disabled: true}
- {id: command-goal, disabled: true}
- {id: goal, disabled: true}
- {id: goal-round-driver, disabled: true}
- {id: plan-mode, disabled: true}
- {id: skill, disabled: true}
- {id: skill-filesystem, disabled: true}
- {id: subagent, disabled: true}
- {id: subagent-fork-in-process, disabled: true}
- {id: subagent-spawn-in-process, disabled: true}
- {id: tool-goal, disabled: true}
- {id: tool-jobs, disabled: true}
- {id: tool-ralph, disabled: true}
- {id: tool-skill, disabled: true}
- {id: tool-str-replace-editor, disabled: true}
- {id: tool-subagent, disabled: true}
- {id: tool-subagent-control, disabled: true}
- {id: tool-subagent-fork, disabled: true}
- {id: tool-subagent-list-agents, disabled: true}
- {id: tool-subagent-report, disabled: true}
- {id: tool-todo, disabled: true}
- {id: tool-workflow, disabled: true}
- {id: workflow-worker-thread, disabled: true}
