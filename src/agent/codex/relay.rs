//! The toolbox as Codex's dynamic tools: one namespace for each MCP server.

use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::{Value, json};

use crate::agent::toolbox::Toolbox;

pub fn definitions(toolbox: &Toolbox) -> Vec<Value> {
    let with_tools = toolbox.tools().filter(|(_, tools)| !tools.is_empty());
    with_tools.map(|(server, tools)| namespace(server, tools)).collect()
}

fn namespace(server: &str, tools: &[Tool]) -> Value {
    let functions: Vec<Value> = tools.iter().map(function).collect();
    json!({"type": "namespace", "name": server, "description": "The tools of an MCP server", "tools": functions})
}

fn function(tool: &Tool) -> Value {
    let description = tool.description.as_deref().unwrap_or_default();
    json!({"type": "function", "name": tool.name, "description": description, "inputSchema": *tool.input_schema})
}

/// Turns an MCP tool result into the answer to `item/tool/call`.
pub fn result(result: CallToolResult) -> Value {
    let mut parts: Vec<Value> = result.content.iter().map(content_item).collect();
    if parts.is_empty()
        && let Some(structured) = result.structured_content
        && !structured.is_null()
    {
        parts.push(text_item(&structured.to_string()));
    }
    json!({"success": result.is_error != Some(true), "contentItems": parts})
}

pub fn failure(reason: &str) -> Value {
    json!({"success": false, "contentItems": [text_item(reason)]})
}

fn content_item(content: &ContentBlock) -> Value {
    match content {
        ContentBlock::Text(block) => text_item(&block.text),
        ContentBlock::Image(image) => {
            json!({"type": "inputImage", "imageUrl": format!("data:{};base64,{}", image.mime_type, image.data)})
        }
        // Codex has no form for the other kinds, so the model gets their JSON.
        other => text_item(&json!(other).to_string()),
    }
}

fn text_item(text: &str) -> Value {
    json!({"type": "inputText", "text": text})
}
