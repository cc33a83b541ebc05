//! The steps that every protocol's fake understands. Each is an object with one key.
//!
//! | Step | Does |
//! |---|---|
//! | `{"say": TEXT}`, `{"say": [TEXT, TIMES]}` | streams text, repeated within one message |
//! | `{"repeat": [TIMES, STEP]}`, `{"all": [STEP…]}` | |
//! | `{"tool": {"kind", "input", "status"}}` | reports a call; with no status it stays open |
//! | `{"ask": {"kind", "path"}}` | asks permission; the reply is in the record |
//! | `{"call": {"server", "tool", "arguments", "cancel_at"}}` | calls an MCP tool on stdio, and says the result; ACP only |
//! | `{"spend": {…}}` | reports usage in the protocol's own terms |
//! | `{"send": JSON}`, `{"request": JSON}` | a message as it is; a request also waits for the reply |
//! | `{"raw": TEXT}`, `{"stderr": TEXT}` | likewise with `[TEXT, TIMES]` |
//! | `{"run": [PROGRAM, ARGUMENT…]}` | says a program's output; `{dir}` is the task's directory. A shell lands in the commands' room, and any other program stays in the agent's |
//! | `{"linger": NAME}` | leaves a stubborn descendant, whose pid goes to the file NAME |
//! | `{"touch": NAME}`, `{"await": NAME}` | files in `~/.fake`; a cancel ends the wait and the turn |
//! | `{"freeze": true}` | ignores everything from here on, the end of stdin included |
//! | `{"exit": CODE}` | |
//! | `{"end": {…}}` | ends the turn with these fields changed; later steps are the next turn's |

use std::collections::VecDeque;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::peer::{self, Peer};

/// It exists where mounts lead every shell to the commands' room.
const RELAYS_DOOR: &str = "/run/errand";

pub trait Speaker {
    fn say(&mut self, peer: &Peer, text: &str);
    fn tool(&mut self, peer: &Peer, call: &Value);
    fn ask(&mut self, peer: &Peer, call: &Value);
    fn spend(&mut self, peer: &Peer, usage: &Value);
    fn call(&mut self, _peer: &Peer, _call: &Value) {
        panic!("this fake takes no MCP servers");
    }
    /// The output, if the agent was given errand's shell tool.
    fn shell_tool(&mut self, _line: &str) -> Option<String> {
        None
    }
    fn is_cancel(&self, message: &Value) -> bool;
}

pub enum Ending {
    /// With the fields to change in the protocol's last message.
    Done(Value),
    Cancelled,
}

#[derive(Default)]
pub struct Script {
    steps: VecDeque<Value>,
    directory: String,
}

impl Script {
    /// Runs the steps of `--start`.
    pub fn start(peer: &Peer, speaker: &mut impl Speaker) -> Self {
        let mut script =
            Self { steps: peer::option("start").as_array().cloned().unwrap_or_default().into(), ..Self::default() };
        script.run(peer, speaker);
        script
    }

    /// Takes the prompt's script, if it has a task, and runs one turn.
    pub fn turn(&mut self, prompt: &str, peer: &Peer, speaker: &mut impl Speaker) -> Ending {
        if let Some((_, task)) = prompt.rsplit_once("Task:\n") {
            let mut scripts = serde_json::Deserializer::from_str(task).into_iter();
            self.steps =
                scripts.next().and_then(Result::ok).unwrap_or_else(|| [json!({"say": format!("echo: {task}")})].into());
        }
        if let Some(rest) = prompt.strip_prefix("The task's directory is ") {
            self.directory = rest.split(". You may").next().unwrap().into();
        }
        self.run(peer, speaker)
    }

    fn run(&mut self, peer: &Peer, speaker: &mut impl Speaker) -> Ending {
        while let Some(step) = self.steps.pop_front() {
            if let Some(ending) = self.step(&step, peer, speaker) {
                return ending;
            }
        }
        Ending::Done(Value::Null)
    }

    fn step(&self, step: &Value, peer: &Peer, speaker: &mut impl Speaker) -> Option<Ending> {
        let (name, value) = step.as_object().unwrap().iter().next().unwrap();
        let text = || {
            value
                .as_str()
                .map_or_else(|| value[0].as_str().unwrap().repeat(value[1].as_u64().unwrap() as usize), String::from)
        };
        match name.as_str() {
            "say" => speaker.say(peer, &text()),
            "repeat" => return (0..value[0].as_u64().unwrap()).find_map(|_| self.step(&value[1], peer, speaker)),
            "all" => return value.as_array().unwrap().iter().find_map(|step| self.step(step, peer, speaker)),
            "tool" => speaker.tool(peer, value),
            "ask" => {
                speaker.ask(peer, &serde_json::from_str(&value.to_string().replace("{dir}", &self.directory)).unwrap())
            }
            "call" => speaker.call(peer, value),
            "spend" => speaker.spend(peer, value),
            "send" => peer.send(value.clone()),
            "request" => {
                peer.send(value.clone());
                peer.receive();
            }
            "raw" => peer.write(text().as_bytes()),
            "stderr" => eprint!("{}", text()),
            "run" => {
                let word = |word: &Value| word.as_str().unwrap().replace("{dir}", &self.directory);
                let words: Vec<String> = value.as_array().unwrap().iter().map(word).collect();
                let needs_tool = matches!(&*words[0], "sh" | "bash") && !Path::new(RELAYS_DOOR).exists();
                let by_tool =
                    needs_tool.then(|| speaker.shell_tool(&shlex::try_join(words.iter().map(|word| &**word)).unwrap()));
                speaker.say(peer, &by_tool.flatten().unwrap_or_else(|| output_of(&words)));
            }
            "linger" => {
                let mut launcher = Command::new(std::env::current_exe().unwrap());
                // Only Linux can hold a process that also drops errand's mark.
                if cfg!(target_os = "linux") {
                    launcher.env_clear().env("HOME", std::env::var_os("HOME").unwrap());
                }
                launcher.args(["abandon", &text()]).stdin(Stdio::null()).status().unwrap();
                while std::fs::read(peer::file(&text())).unwrap_or_default().is_empty() {
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
            "touch" => std::fs::write(peer::file(&text()), "").unwrap(),
            "await" => {
                while !peer::file(&text()).exists() {
                    if peer.poll().is_some_and(|message| speaker.is_cancel(&message)) {
                        return Some(Ending::Cancelled);
                    }
                }
            }
            "freeze" => std::thread::sleep(Duration::from_secs(120)),
            "exit" => std::process::exit(value.as_i64().unwrap() as i32),
            "end" => return Some(Ending::Done(value.clone())),
            other => panic!("unknown step {other}"),
        }
        None
    }
}

fn output_of(words: &[String]) -> String {
    match Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).output() {
        Ok(output) => String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        Err(cause) => cause.to_string(),
    }
}
