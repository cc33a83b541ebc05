//! Reads a request's images. Agents get the bytes, so that none needs access to the files.

use std::io::Read;
use std::path::Path;

use super::Router;
use crate::policy::images;
use crate::task::limits::IMAGE_BYTES;
use crate::task::{Caller, Error, Image, Request, Result, text};

impl Router {
    /// Also makes their paths absolute, so that a retry from anywhere finds them.
    pub(super) fn images(&self, request: &mut Request, caller: &Caller) -> Result<Vec<Image>> {
        let base = caller.workspace.as_deref().or(request.cwd.as_deref()).unwrap_or(Path::new("/"));
        images::accept(request.images.iter_mut().enumerate().map(|(at, source)| match images::inline(source) {
            Some(bytes) => Ok((format!("image {}", at + 1), bytes?)),
            None => {
                let (name, path) = (text::label(source), base.join(self.paths.expand(&*source)));
                *source = path.to_string_lossy().into_owned();
                self.read_image(&name, &path, caller).map(|bytes| (name, bytes))
            }
        }))
    }

    /// Reads just enough to tell that a file is too large.
    fn read_image(&self, name: &str, path: &Path, caller: &Caller) -> Result<Vec<u8>> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot read the image {name}: {cause}"), "Give the absolute path of an image file.")
        };
        let path = path.canonicalize().map_err(|cause| unreadable(&cause))?;
        self.directory(path.parent(), caller, &*self.config()?)?;
        if !path.is_file() {
            return Err(unreadable(&"it is not a file"));
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| unreadable(&cause))
    }
}
