//! What `doctor` says of git.

use super::Router;
use crate::task::Result;

impl Router {
    /// git's version and path, or why reviews and `write` tasks would be refused.
    pub async fn check_git(&self) -> Result<String> {
        self.context.git()?.check().await
    }
}
