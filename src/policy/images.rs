//! Which images a task may carry.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::task::limits::{IMAGE_BYTES, IMAGE_BYTES_PER_TASK, IMAGES_PER_TASK};
use crate::task::{Code, Error, Image, Result};

/// The bytes of a `data:` URL. `None` for anything else, which is a path.
pub fn inline(source: &str) -> Option<Result<Vec<u8>>> {
    let data = source.strip_prefix("data:")?.split_once(";base64,").and_then(|(_, data)| STANDARD.decode(data).ok());
    Some(data.ok_or_else(|| Error::invalid("an image is not valid base64", "Write it like data:image/png;base64,…")))
}

/// Takes each image's name and bytes, one at a time. Its own bytes say what it is, whatever its name says.
pub fn accept(images: impl ExactSizeIterator<Item = Result<(String, Vec<u8>)>>) -> Result<Vec<Image>> {
    let too_large = |message: String| Error::new(Code::InputTooLarge, message).hint("Send fewer or smaller images.");
    if images.len() > IMAGES_PER_TASK {
        return Err(too_large(format!("a task takes up to {IMAGES_PER_TASK} images")));
    }
    let mut total = 0;
    let check = |image: Result<(String, Vec<u8>)>| {
        let (name, bytes) = image?;
        let media_type = media_type(&bytes).ok_or_else(|| {
            Error::invalid(format!("{name} is not a PNG, JPEG, GIF or WebP image"), "Convert it to one of those.")
        })?;
        total += bytes.len();
        if bytes.len() > IMAGE_BYTES {
            return Err(too_large(format!("{name} is over {} MiB", IMAGE_BYTES >> 20)));
        }
        if total > IMAGE_BYTES_PER_TASK {
            return Err(too_large(format!("the images are over {} MiB together", IMAGE_BYTES_PER_TASK >> 20)));
        }
        Ok(Image { media_type: media_type.into(), base64: STANDARD.encode(bytes) })
    };
    images.map(check).collect()
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
