//! A prompt's content blocks as a request.

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{ErrandMeta, parse};
use crate::task::limits::{IMAGE_BYTES, IMAGE_BYTES_PER_TASK, IMAGES_PER_TASK, LINE_BYTES, PROMPT_BYTES};
use crate::task::{Error, Request, RequestHead, Result, TaskOptions, text};

#[derive(Deserialize)]
struct Prompt {
    prompt: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text { text: String },
    Image { data: String },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<String>,
    mime_type: Option<String>,
}

/// What one prompt may hold, for a client that adds context of its own.
pub fn limits() -> Value {
    json!({
        "textBytes": PROMPT_BYTES,
        "images": IMAGES_PER_TASK,
        "imageBytes": IMAGE_BYTES,
        "totalImageBytes": IMAGE_BYTES_PER_TASK,
        "lineBytes": LINE_BYTES,
    })
}

pub fn request(params: Value) -> Result<Request> {
    let ErrandMeta { task_id: id, description, .. } = ErrandMeta::of(&params)?;
    let mut words = Vec::new();
    let mut attached = Vec::new();
    let mut images = Vec::new();
    // An image's own bytes say what it is.
    let mut add_image = |base64: String| images.push(format!("data:;base64,{base64}"));
    for block in parse::<Prompt>(params)?.prompt {
        match block {
            Block::Text { text } => words.push(text),
            Block::Image { data } => add_image(data),
            Block::ResourceLink { uri } => words.push(uri),
            Block::Resource { resource: Resource { uri, text: Some(text), .. } } => {
                attached.push(format!("The contents of {uri}:\n{}", text::fence("resource", &text)));
                words.push(uri);
            }
            Block::Resource { resource: Resource { blob: Some(blob), mime_type: Some(kind), .. } }
                if kind.starts_with("image/") =>
            {
                add_image(blob);
            }
            Block::Resource { resource } => {
                let message = format!("{} is neither text nor an image", text::label(&resource.uri));
                return Err(Error::invalid(message, "Name it in the prompt instead."));
            }
        }
    }
    let mut prompt = words.into_iter().chain(attached).collect::<Vec<_>>().join("\n");
    if prompt.trim().is_empty() && !images.is_empty() {
        prompt = "See the attached image.".into();
    }
    Ok(Request {
        head: RequestHead { prompt, id, description, ..RequestHead::default() },
        options: TaskOptions { images, ..TaskOptions::default() },
    })
}
