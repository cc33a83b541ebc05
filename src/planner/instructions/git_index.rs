//! Reads the paths in git's index, as `gitformat-index(5)` describes it. `git ls-files` would take several times as
//! long as all the rest of planning.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::host;
use crate::planner::project::git_folder;

/// An entry's times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const MODE_AT: usize = 24;
const SUBMODULE_MODE: [u8; 4] = 0o160_000_u32.to_be_bytes();
const HAS_MORE_FLAGS: u16 = 0x4000;
/// The length of a path, up to this.
const LENGTH_BITS: u16 = 0xfff;
/// SHA-1 and SHA-256. The index does not say which it has, and with the wrong one no entry's length fits.
const HASH_BYTES: [usize; 2] = [20, 32];
const MOST_INDEX_BYTES: u64 = 512 << 20;

/// Visits each path, and says whether it is a submodule's. A split index also gives paths that are tracked no more,
/// and a damaged one those before the damage.
pub(super) fn for_each_entry(root: &Path, visit: &mut impl FnMut(&[u8], bool)) {
    let folder = git_folder(root);
    for index in host::matching(&folder, "sharedindex.*").chain([folder.join("index")]).filter(|file| file.is_file()) {
        for hash_bytes in HASH_BYTES {
            if read(&index, hash_bytes, visit).is_ok() {
                break;
            }
        }
    }
}

fn read(index: &Path, hash_bytes: usize, visit: &mut impl FnMut(&[u8], bool)) -> io::Result<()> {
    let mut input = BufReader::with_capacity(64 * 1024, File::open(index)?.take(MOST_INDEX_BYTES));
    let signature: [u8; 4] = take(&mut input)?;
    let version = u32::from_be_bytes(take(&mut input)?);
    let count = u32::from_be_bytes(take(&mut input)?);
    if &signature != b"DIRC" || !(2..=4).contains(&version) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut head = vec![0; STAT_BYTES + hash_bytes];
    let mut path = Vec::new();
    for _ in 0..count {
        input.read_exact(&mut head)?;
        let flags = u16::from_be_bytes(take(&mut input)?);
        let more_flag_bytes = if flags & HAS_MORE_FLAGS == 0 { 0 } else { take::<2>(&mut input)?.len() };
        // Version 4 gives what a path drops from the one before it, and then what it adds.
        let dropped = if version == 4 { take_number(&mut input)? } else { path.len() };
        path.truncate(path.len().saturating_sub(dropped));
        input.read_until(0, &mut path)?;
        if path.pop() != Some(0) || path.len().min(LENGTH_BITS.into()) != usize::from(flags & LENGTH_BITS) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if version < 4 {
            let used = head.len() + 2 + more_flag_bytes + path.len() + 1;
            input.read_exact(&mut [0; 8][..used.next_multiple_of(8) - used])?;
        }
        visit(&path, head[MODE_AT..].starts_with(&SUBMODULE_MODE));
    }
    Ok(())
}

fn take<const BYTES: usize>(input: &mut impl Read) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Seven bits a byte. The eighth says that more follow, and adds one.
fn take_number(input: &mut impl Read) -> io::Result<usize> {
    let mut number: usize = 0;
    loop {
        let [byte] = take(input)?;
        number |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Ok(number);
        }
        number = number.saturating_add(1).saturating_mul(0x80);
    }
}
