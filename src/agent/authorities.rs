//! Spares an agent the parsing of the machine's certificates, which takes 10 to 20 ms of a first turn.
//!
//! OpenSSL parses a bundle whole, but looks in a folder only for the authority that it needs. And an agent that
//! carries Mozilla's list needs only what the machine adds to it. A user's own choice of authorities stays as it is.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::settings::Situation;
use crate::host;
use crate::policy::VendorSetup;
use crate::workspace::Stamp;

pub const FOLDER: &str = "/etc/ssl/certs";
pub const FILE_VARIABLE: &str = "SSL_CERT_FILE";
pub const FOLDER_VARIABLE: &str = "SSL_CERT_DIR";
const BUNDLE: &str = "ca-certificates.crt";
const MOZILLAS: &str = "/usr/share/ca-certificates/mozilla";
/// A company's certificate may have been put among Mozilla's, but is not on the package's list of files.
const PACKAGE_FILES: &str = "/var/lib/dpkg/info/ca-certificates.list";
const BEGIN_OF_CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----";
const ENDINGS: [&str; 3] = ["pem", "crt", "cer"];
const MOST_LINKS: usize = 8;
const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----";

/// Each field is certificates in PEM.
#[derive(Debug, PartialEq)]
pub struct Authorities {
    /// Any one of the bundle, since an empty bundle is an error to some readers.
    one: String,
    /// Those of the bundle that OpenSSL would not find in the folder.
    only_in_bundle: String,
    /// Those of either that are not on Mozilla's list, such as a company's.
    added: String,
}

impl Authorities {
    /// `None` if one of the variables chooses authorities, or nothing is gained on this machine.
    pub fn unless_chosen(variables: &[&str], situation: &Situation, setup: &VendorSetup) -> Option<Arc<Self>> {
        let environments = [situation.ambient, &situation.provider.env, &setup.env];
        let is_set = |name: &&str| environments.iter().any(|environment| environment.contains_key(*name));
        if [FILE_VARIABLE, FOLDER_VARIABLE].iter().chain(variables).any(is_set) { None } else { Self::of_machine() }
    }

    /// With the folder, it holds all that the bundle does.
    pub fn short_bundle(&self) -> String {
        format!("{}{}", self.one, self.only_in_bundle)
    }

    pub fn beyond_mozillas(&self) -> String {
        format!("{}{}", self.one, self.added)
    }

    /// A server reads them again only when they have changed.
    fn of_machine() -> Option<Arc<Self>> {
        type Reading = ([Stamp; 2], Option<Arc<Authorities>>);
        static LAST: Mutex<Option<Reading>> = Mutex::new(None);
        let folder = Path::new(FOLDER);
        let stamp = |path: &Path| path.metadata().ok().map(|found| Stamp::of(&found));
        let stamps = [stamp(&folder.join(BUNDLE))?, stamp(folder)?];
        let mut last = host::lock(&LAST);
        last.take_if(|(earlier, _)| *earlier != stamps);
        let read = || {
            let packaged = std::fs::read_to_string(PACKAGE_FILES).ok()?;
            let mozillas = packaged.lines().map(Path::new).filter(|file| file.starts_with(MOZILLAS)).collect();
            Self::read(folder, &mozillas).map(Arc::new)
        };
        last.get_or_insert_with(|| (stamps, read())).1.clone()
    }

    fn read(folder: &Path, mozillas: &HashSet<&Path>) -> Option<Self> {
        let bundle = std::fs::read_to_string(folder.join(BUNDLE)).ok()?;
        let mut found_by_openssl = HashSet::new();
        let mut on_mozillas_list = HashSet::new();
        let mut in_folder = Vec::new();
        for (file, is_hashed) in files_in(folder) {
            let Ok(text) = std::fs::read_to_string(&file) else { continue };
            let certificate = text.trim().to_owned();
            let is_mozillas = mozillas.contains(file.as_path());
            if is_hashed && (is_mozillas || is_in_sandbox(&file, folder)) {
                found_by_openssl.insert(certificate.clone());
            }
            if is_mozillas {
                on_mozillas_list.insert(certificate);
            } else if is_hashed || file.extension().is_some_and(|ending| ENDINGS.iter().any(|one| ending == *one)) {
                in_folder.push(text);
            }
        }
        let only_in_bundle = as_pem(certificates(&bundle).filter(|one| !found_by_openssl.contains(*one)));
        let in_folder = in_folder.iter().flat_map(|text| certificates(text)).filter_map(without_key);
        let in_either = certificates(&bundle).chain(in_folder);
        let added = as_pem(in_either.filter(|one| !on_mozillas_list.contains(*one)));
        let one = as_pem(certificates(&bundle).take(1));
        (only_in_bundle.len() + added.len() < bundle.len() / 2).then_some(Self { one, only_in_bundle, added })
    }
}

fn is_in_sandbox(file: &Path, folder: &Path) -> bool {
    let tops = [Path::new("/usr"), Path::new("/etc"), folder];
    file.canonicalize().is_ok_and(|real| tops.iter().any(|top| real.starts_with(top)))
}

/// Where each entry but the bundle leads, and whether OpenSSL finds it, which takes a name such as `5ad8a5d6.0`.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, bool> {
    let mut files = BTreeMap::new();
    for entry in host::entries(folder).filter(|entry| !entry.ends_with(BUNDLE)) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let is_hash = |hash: &str| hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_hashed =
            name.split_once('.').is_some_and(|(hash, number)| is_hash(hash) && number.parse::<u8>().is_ok());
        // Each link is read once, where resolving the path would look at all its folders again.
        let links = std::iter::successors(Some(entry), |link| Some(link.with_file_name(link.read_link().ok()?)));
        if let Some(file) = links.take(MOST_LINKS).last() {
            *files.entry(file).or_default() |= is_hashed;
        }
    }
    files
}

fn certificates(pem: &str) -> impl Iterator<Item = &str> {
    pem.split_inclusive(END_OF_CERTIFICATE).filter(|piece| piece.contains("CERTIFICATE-----")).map(str::trim)
}

/// A server's file may have its key ahead of its certificate.
fn without_key(certificate: &str) -> Option<&str> {
    Some(&certificate[certificate.rfind(BEGIN_OF_CERTIFICATE)?..])
}

fn as_pem<'a>(certificates: impl Iterator<Item = &'a str>) -> String {
    let distinct: BTreeSet<&str> = certificates.collect();
    distinct.into_iter().flat_map(|certificate| [certificate, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn pem(numbers: impl IntoIterator<Item = usize>) -> String {
        let certificate = |number| format!("-----BEGIN CERTIFICATE-----\n{number}\n{END_OF_CERTIFICATE}\n");
        numbers.into_iter().map(certificate).collect()
    }

    #[test]
    fn no_authority_of_the_machine_is_lost() {
        let machine = tempfile::tempdir().unwrap();
        let folder = machine.path().canonicalize().unwrap().join("certs");
        let mozillas = folder.join("mozilla");
        let packaged: Vec<PathBuf> = (10..40).chain([42]).map(|number| mozillas.join(number.to_string())).collect();
        let packaged = packaged.iter().map(PathBuf::as_path).collect();
        std::fs::create_dir_all(&mozillas).unwrap();
        std::fs::write(folder.join(BUNDLE), pem(10..44)).unwrap();
        assert_eq!(Authorities::read(&folder, &packaged), None);

        let add = |number: usize, file: PathBuf, name: String| {
            std::fs::write(&file, pem([number])).unwrap();
            symlink(file, folder.join(name)).unwrap();
        };
        for number in 10..40 {
            add(number, mozillas.join(number.to_string()), format!("{number:08x}.0"));
        }
        add(40, mozillas.join("company.crt"), "00000040.0".into());
        symlink(machine.path(), folder.join("elsewhere")).unwrap();
        add(41, folder.join("elsewhere/out-of-sight.pem"), "00000041.0".into());
        add(42, mozillas.join("42"), "never-hashed.pem".into());
        std::fs::write(folder.join("dropped-in.pem"), format!("A KEY\n{}", pem([44]))).unwrap();
        std::fs::write(folder.join("old.pem.disabled"), pem([45])).unwrap();

        let expected = Authorities { one: pem([10]), only_in_bundle: pem([41, 42, 43]), added: pem([40, 41, 43, 44]) };
        assert_eq!(Authorities::read(&folder, &packaged), Some(expected));
    }
}
