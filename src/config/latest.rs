//! The config as its file is now, for a process that outlives an edit.

use std::sync::Arc;

use super::{Config, Paths};
use crate::task::Result;

/// Reads nothing until it is asked, and parses the file again only when its text has changed.
#[derive(Default)]
pub struct LatestConfig {
    loaded: Option<Arc<Config>>,
}

impl LatestConfig {
    pub fn get(&mut self, paths: &Paths) -> Result<Arc<Config>> {
        // The file is compared again after parsing, since it may have been saved meanwhile, or read in mid-save.
        loop {
            if let Some(config) = &self.loaded
                && config.is_current(&paths.config_file)
            {
                return Ok(config.clone());
            }
            self.loaded = Some(Arc::new(Config::load(paths)?));
        }
    }
}
