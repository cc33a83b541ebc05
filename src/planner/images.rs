//! Reads a request's images. Agents get the bytes, so that none needs access to the files.

use std::io::Read;
use std::path::Path;

use super::Planner;
use crate::policy::images;
use crate::task::limits::IMAGE_BYTES;
use crate::task::{Error, Image, Result, TaskOptions, text};

impl Planner<'_> {
    /// With absolute paths, so that a retry from anywhere finds them.
    pub(super) fn image_sources(&self, options: &TaskOptions) -> Vec<String> {
        let base = self.caller.workspace.as_deref().or(options.cwd.as_deref()).unwrap_or(Path::new("/"));
        let absolute = |source: &String| match images::inline(source) {
            Some(_) => source.clone(),
            None => base.join(self.context.paths.expand(source)).to_string_lossy().into_owned(),
        };
        options.images.iter().map(absolute).collect()
    }

    pub(super) fn read_images(&self, sources: &[String]) -> Result<Vec<Image>> {
        images::accept(sources.iter().enumerate().map(|(at, source)| match images::inline(source) {
            Some(bytes) => Ok((format!("image {}", at + 1), bytes?)),
            None => {
                let path = Path::new(source);
                let name = text::label(&path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
                let bytes = self.read_image(&name, path)?;
                Ok((name, bytes))
            }
        }))
    }

    /// Reads just enough to tell that a file is too large.
    fn read_image(&self, name: &str, path: &Path) -> Result<Vec<u8>> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot read the image {name}: {cause}"), "Give the absolute path of an image file.")
        };
        let path = path.canonicalize().map_err(|cause| unreadable(&cause))?;
        self.directory(path.parent())?;
        if !path.is_file() {
            return Err(unreadable(&"it is not a file"));
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| unreadable(&cause))
    }
}
