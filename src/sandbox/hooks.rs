//! How the shell of a user's hook is told from that of a command, which the relay would send to the commands' room.

/// In the agent's environment, it names a variable that the agent sets for hooks alone.
pub const HOOK_MARK_VARIABLE: &str = "ERRAND_HOOK_MARK";

/// The hidden subcommand that runs in place of such a shell, with that shell's command line.
pub const RUN_HOOK: &str = "__hook";

/// That subcommand sets it, so that the hook's shells stay in the agent's room.
pub const OWN_SHELLS_VARIABLE: &str = "ERRAND_OWN_SHELLS";
