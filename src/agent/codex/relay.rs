//! The toolbox as Codex's dynamic tools: one namespace for each MCP server.

use serde_json::{Value, json};

use crate::agent::toolbox::Toolbox;
use crate::agent::{items, text};

pub fn definitions(toolbox: &Toolbox) -> Vec<Value> {
    let function = |tool: &Value| json!({"type": "function", "name": tool["name"], "description": text(&tool["description"]), "inputSchema": tool["inputSchema"]});
    let namespace = |(name, tools): (&String, &[Value])| {
        let tools: Vec<Value> = tools.iter().map(function).collect();
        json!({"type": "namespace", "name": name, "description": "The tools of an MCP server", "tools": tools})
    };
    toolbox.tools().filter(|(_, tools)| !tools.is_empty()).map(namespace).collect()
}

/// Takes an MCP tool result.
pub fn result(result: &Value) -> Value {
    let words = |text: String| json!({"type": "inputText", "text": text});
    let part = |part: &Value| match part["type"].as_str() {
        Some("text") => words(text(&part["text"])),
        Some("image") => {
            json!({"type": "inputImage", "imageUrl": format!("data:{};base64,{}", text(&part["mimeType"]), text(&part["data"]))})
        }
        _ => words(part.to_string()),
    };
    let mut parts: Vec<Value> = items(&result["content"]).iter().map(part).collect();
    if parts.is_empty() {
        parts.extend(result.get("structuredContent").map(|structured| words(structured.to_string())));
    }
    json!({"success": result["isError"] != true, "contentItems": parts})
}
