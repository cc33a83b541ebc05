//! Drives the real binary against fake agents. One test binary, since each costs a link.
#![allow(clippy::disallowed_methods)]

mod support;

mod acp;
mod approvals;
mod attached_diff;
mod best_of;
mod check_loop;
mod codex;
mod commands;
mod config;
mod confinement;
mod context;
mod conversations;
mod dashboard_types;
mod docs;
#[cfg(target_os = "linux")]
mod dry_runs;
mod dsh_desktop;
mod faults;
mod git_settings;
mod hidden;
mod http;
mod install;
mod instructions;
mod json_rpc;
mod limits;
mod logging;
mod logins;
mod mcp;
#[cfg(target_os = "linux")]
mod network;
mod outcomes;
mod processes;
mod projects;
mod queue;
mod review;
mod roles;
mod safety;
mod sandbox;
mod schema;
mod search;
mod secrets;
mod self_test;
mod shell_tool;
mod shims;
mod spares;
mod spend;
mod stdin;
mod stored;
mod suspension;
mod terminal;
mod tidy;
mod versions;
mod workspaces;
