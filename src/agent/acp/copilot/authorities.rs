//! Spares Copilot the parsing of the machine's bundle of certificates, a fifth of its first turn.
//!
//! OpenSSL parses a bundle whole, but looks in a folder only for the authority that it needs. So Copilot is given the
//! folder, and a bundle of just what the folder lacks. It trusts the same authorities as before.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::agent::settings::Situation;
use crate::host::{self, Environment};
use crate::policy::{SCRATCH, VendorSetup};
use crate::workspace::Stamp;

const FOLDER: &str = "/etc/ssl/certs";
const BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
const FILE_VARIABLE: &str = "SSL_CERT_FILE";
const FOLDER_VARIABLE: &str = "SSL_CERT_DIR";
const SHORT_BUNDLE: &str = "errand-short-bundle.pem";
const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----";

pub(super) fn shorten_bundle(situation: &Situation, setup: &mut VendorSetup) {
    let is_set = |name: &str| situation.ambient.contains_key(name) || situation.provider.env.contains_key(name);
    if !is_set(FILE_VARIABLE)
        && !is_set(FOLDER_VARIABLE)
        && let Some(bundle) = machines_short_bundle()
    {
        setup.files.insert(SHORT_BUNDLE.into(), bundle);
        setup.env.insert(FILE_VARIABLE.into(), format!("{SCRATCH}/{SHORT_BUNDLE}"));
        setup.env.insert(FOLDER_VARIABLE.into(), FOLDER.into());
    }
}

/// For a program of the user's that Copilot starts, which may know nothing of folders.
pub(super) fn restore_bundle(environment: &mut Environment) {
    if environment.get(FILE_VARIABLE).is_some_and(|file| Path::new(file).ends_with(SHORT_BUNDLE)) {
        environment.remove(FILE_VARIABLE);
        environment.remove(FOLDER_VARIABLE);
    }
}

/// A server reads the certificates again only when they have changed.
fn machines_short_bundle() -> Option<String> {
    static LAST: Mutex<Option<([Stamp; 2], Option<String>)>> = Mutex::new(None);
    let stamp = |path: &str| Path::new(path).metadata().ok().map(|found| Stamp::of(&found));
    let stamps = [stamp(BUNDLE)?, stamp(FOLDER)?];
    let mut last = host::lock(&LAST);
    last.take_if(|(earlier, _)| *earlier != stamps);
    last.get_or_insert_with(|| (stamps, short_bundle(Path::new(BUNDLE), Path::new(FOLDER)))).1.clone()
}

/// `None` if the folder lacks so much that nothing is gained.
fn short_bundle(bundle: &Path, folder: &Path) -> Option<String> {
    let bundle = std::fs::read_to_string(bundle).ok()?;
    let is_in_sandbox =
        |file: &PathBuf| ["/usr", "/etc"].iter().any(|top| file.starts_with(top)) || file.starts_with(folder);
    let hashed = host::entries(folder).filter(|file| has_hashed_name(file));
    let files = hashed.filter_map(|file| file.canonicalize().ok()).filter(is_in_sandbox);
    let in_folder: Vec<String> = files.filter_map(|file| std::fs::read_to_string(file).ok()).collect();
    let in_folder: HashSet<&str> = in_folder.iter().map(|certificate| certificate.trim()).collect();
    let mut certificates = bundle.split_inclusive(END_OF_CERTIFICATE);
    // An empty bundle is an error to some readers.
    let first = certificates.next()?;
    let lacking: String = certificates.filter(|certificate| !in_folder.contains(certificate.trim())).collect();
    (lacking.len() < bundle.len() / 4).then(|| format!("{first}{lacking}"))
}

/// OpenSSL finds only the files with a name such as `5ad8a5d6.0`.
fn has_hashed_name(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".0").is_some_and(|hash| hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certificate(number: usize) -> String {
        format!("-----BEGIN CERTIFICATE-----\n{number}\n{END_OF_CERTIFICATE}\n")
    }

    #[test]
    fn the_short_bundle_has_all_that_openssl_would_not_find_in_the_folder() {
        let machine = tempfile::tempdir().unwrap();
        let folder = machine.path().canonicalize().unwrap().join("certs");
        std::fs::create_dir(&folder).unwrap();
        let bundle = folder.join("bundle.crt");
        std::fs::write(&bundle, (0..20).map(certificate).collect::<String>()).unwrap();
        assert_eq!(short_bundle(&bundle, &folder), None);

        for number in 0..17 {
            std::fs::write(folder.join(format!("{number:08x}.0")), certificate(number)).unwrap();
        }
        std::fs::write(machine.path().join("out-of-sight.pem"), certificate(17)).unwrap();
        std::os::unix::fs::symlink("../out-of-sight.pem", folder.join("00000011.0")).unwrap();
        std::fs::write(folder.join("company.pem"), certificate(18)).unwrap();
        assert_eq!(short_bundle(&bundle, &folder), Some([0, 17, 18, 19].map(certificate).concat()));
    }
}
