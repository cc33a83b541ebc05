//! A DSH plugin that is embedded in the binary, and the folder that it is copied to.

use std::path::{Path, PathBuf};

use include_dir::Dir;

use super::plan::{Content, SIGNATURE, SetupPart};
use crate::host;

pub struct Plugin {
    /// Its row id and folder.
    pub name: &'static str,
    pub source: Dir<'static>,
}

impl Plugin {
    pub fn folder(&self, dsh_home: &Path) -> PathBuf {
        dsh_home.join(self.name)
    }

    pub fn entry_point(&self, dsh_home: &Path) -> String {
        self.folder(dsh_home).join("index.mjs").to_string_lossy().into()
    }

    pub fn files(&self, dsh_home: &Path) -> Vec<SetupPart> {
        let part = |file: &include_dir::File| {
            let source = String::from_utf8_lossy(file.contents());
            let content = Content::Whole(format!("// {SIGNATURE}, which also replaces it.\n{source}"));
            SetupPart { path: self.folder(dsh_home).join(file.path()), content }
        };
        self.source.files().filter(|file| is_module(file.path())).map(part).collect()
    }

    /// What its folder holds besides the wanted files.
    pub fn older_files(&self, dsh_home: &Path, wanted: &[SetupPart]) -> Vec<SetupPart> {
        host::entries(&self.folder(dsh_home))
            .filter(|path| is_module(path) && wanted.iter().all(|part| part.path != *path))
            .map(|path| SetupPart { path, content: Content::Whole(String::new()) })
            .collect()
    }
}

fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "mjs")
}
