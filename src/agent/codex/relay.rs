//! The toolbox as Codex's dynamic tools: one namespace for each MCP server.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::toolbox::{self, Toolbox};
use crate::task::Result;

/// A tool as MCP describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RelayedTool {
    name: String,
    description: Option<String>,
    input_schema: Value,
}

/// The result of a call as MCP gives it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RelayedResult {
    content: Option<Vec<Value>>,
    structured_content: Option<Value>,
    is_error: Option<bool>,
}

/// The kinds of MCP content that Codex has a form for.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum RelayedContent {
    Text {
        text: String,
    },
    /// In base64.
    Image {
        mime_type: String,
        data: String,
    },
}

pub fn definitions(toolbox: &Toolbox) -> Result<Vec<Value>> {
    let mut namespaces = Vec::new();
    for (server, tools) in toolbox.tools() {
        let functions: serde_json::Result<Vec<Value>> = tools.iter().map(function).collect();
        let functions = functions.map_err(|cause| toolbox::failed(server, &cause))?;
        if !functions.is_empty() {
            let description = "The tools of an MCP server";
            namespaces
                .push(json!({"type": "namespace", "name": server, "description": description, "tools": functions}));
        }
    }
    Ok(namespaces)
}

fn function(tool: &Value) -> serde_json::Result<Value> {
    let tool = RelayedTool::deserialize(tool)?;
    let description = tool.description.unwrap_or_default();
    Ok(json!({"type": "function", "name": tool.name, "description": description, "inputSchema": tool.input_schema}))
}

/// Turns an MCP tool result into the answer to `item/tool/call`.
pub fn result(result: Value) -> Value {
    let result: RelayedResult = match serde_json::from_value(result) {
        Ok(result) => result,
        Err(cause) => return failure(&format!("The tool's result cannot be read: {cause}")),
    };
    let mut parts: Vec<Value> = result.content.iter().flatten().map(content_item).collect();
    if parts.is_empty()
        && let Some(structured) = result.structured_content
    {
        parts.push(text_item(&structured.to_string()));
    }
    json!({"success": result.is_error != Some(true), "contentItems": parts})
}

pub fn failure(reason: &str) -> Value {
    json!({"success": false, "contentItems": [text_item(reason)]})
}

fn content_item(content: &Value) -> Value {
    match RelayedContent::deserialize(content) {
        Ok(RelayedContent::Text { text }) => text_item(&text),
        Ok(RelayedContent::Image { mime_type, data }) => {
            json!({"type": "inputImage", "imageUrl": format!("data:{mime_type};base64,{data}")})
        }
        // The model gets any other kind as its JSON.
        Err(_) => text_item(&content.to_string()),
    }
}

fn text_item(text: &str) -> Value {
    json!({"type": "inputText", "text": text})
}
