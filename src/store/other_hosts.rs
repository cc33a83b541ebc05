//! Keeps two machines out of one store, where their folders do not: clones of one image have the same identity.

use std::sync::Mutex;

use super::failure;
use crate::config::{Paths, STATE_VARIABLE};
use crate::host;
use crate::host::machine;
use crate::task::{Code, Error, Result};

/// Fails while another machine has the database open. SQLite holds a lock on it for as long as that lasts.
pub fn check_unused(paths: &Paths) -> Result<()> {
    // A later look would drop the locks of this process's own connections, which keep the others out from now on.
    static HAS_PASSED: Mutex<bool> = Mutex::new(false);
    let mut has_passed = host::lock(&HAS_PASSED);
    if !*has_passed
        && paths.is_state_shared()
        && machine::is_locked_from_elsewhere(&paths.database()).map_err(failure)?
    {
        let message = "another machine or container is using this store, and two cannot share one over a network";
        return Err(Error::new(Code::StorageFailed, message).hint(format!(
            "Give each its own /etc/machine-id, or set {STATE_VARIABLE} to a directory on a local disk."
        )));
    }
    *has_passed = true;
    Ok(())
}
