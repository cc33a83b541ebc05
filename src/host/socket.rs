//! A Unix socket's address holds about a hundred bytes, which a path in the state directory may pass.

use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// On macOS, which allows the fewest.
const MOST_BYTES: usize = 103;

/// Calls `use_address` with a short path to the socket `name` in `directory`.
pub fn at_socket_address<T>(
    directory: &Path,
    name: &str,
    use_address: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    if cfg!(target_os = "linux") {
        let directory = std::fs::File::open(directory)?;
        use_address(Path::new(&format!("/proc/self/fd/{}/{name}", directory.as_raw_fd())))
    } else {
        without_proc(directory, name, use_address)
    }
}

fn without_proc<T>(directory: &Path, name: &str, use_address: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let address = directory.join(name);
    if address.as_os_str().len() <= MOST_BYTES {
        return use_address(&address);
    }
    // Not in TMPDIR, which may be long itself.
    let link = tempfile::Builder::new()
        .prefix("errand-")
        .make_in("/tmp", |link| std::os::unix::fs::symlink(directory, link))?;
    use_address(&link.path().join(name))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_socket_in_a_deep_directory_is_reached_through_a_link_that_does_not_stay() {
        let root = tempfile::tempdir().unwrap();
        let directory = root.path().join("ü".repeat(MOST_BYTES));
        std::fs::create_dir(&directory).unwrap();
        let connect = || without_proc(&directory, "bell", |address| UnixStream::connect(address));
        assert_eq!(connect().unwrap_err().kind(), io::ErrorKind::NotFound);

        let bind = |address: &Path| Ok((UnixListener::bind(address)?, address.parent().unwrap().to_owned()));
        let (_listener, link) = without_proc(&directory, "bell", bind).unwrap();

        connect().unwrap();
        assert!(directory.join("bell").exists() && !link.is_symlink());
    }
}
