//! The path by which a parent starts errand. It leads to the binary itself, and still does after an upgrade.

use std::path::{Path, PathBuf};

use super::SetupContext;
use crate::host::locate;
use crate::task::{Code, Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The end of the path of npm's `errand`, which starts the binary in another package.
const LAUNCHER: &str = "errand-router/bin/errand";

/// The names of folders that hold one version, or that are a cache. The next version is somewhere else.
const PASSING_FOLDERS: &[&str] = &[
    "_npx",
    "bunx-*",
    ".pnpm",
    // Yarn
    "errand-router-*-npm-*",
    // The stores of pnpm, Homebrew, mise and asdf
    "{version}",
    // A release's archive
    "errand-{version}-*",
];

/// This binary, by its name on PATH if it has one: a package manager's link outlives an upgrade.
pub fn lasting(context: &SetupContext) -> Result<PathBuf> {
    let binary = locate::own_binary().ok_or_else(|| Error::internal("find errand's own binary", "it has no path"))?;
    let on_path = locate::find("errand", &[], context.ambient, context.paths).map(|program| program.path);
    let link = on_path.filter(|path| is_this_binary(path));
    let mut paths = link.into_iter().chain([binary.to_owned()]);
    paths.find(|path| !is_passing(path)).ok_or_else(|| {
        let message = format!("a parent would lose errand at its next upgrade, which leaves {}", binary.display());
        let quoted = shlex::try_quote(binary.to_str().unwrap_or_default()).unwrap_or_default();
        Error::new(Code::Unsupported, message).hint(format!(
            "Install errand with `npm install -g` or `cargo install`. Or copy it, now and after each upgrade, \
             with `mkdir -p ~/.local/bin && install {quoted} ~/.local/bin`, and run that copy."
        ))
    })
}

pub fn is_this_binary(path: &Path) -> bool {
    let own = locate::own_binary().and_then(|own| own.canonicalize().ok());
    own.is_some() && own == path.canonicalize().ok()
}

/// Whether it is the launcher that npm installed together with this binary.
pub fn is_own_launcher(path: &Path) -> bool {
    let Some(launcher) = path.canonicalize().ok().filter(|real| real.ends_with(LAUNCHER)) else { return false };
    let packages = launcher.ancestors().nth(Path::new(LAUNCHER).iter().count());
    packages.zip(locate::own_binary()).is_some_and(|(packages, own)| own.starts_with(packages))
}

fn is_passing(path: &Path) -> bool {
    let mut patterns = PASSING_FOLDERS.iter().flat_map(|name| glob::Pattern::new(&name.replace("{version}", VERSION)));
    patterns.any(|pattern| path.iter().any(|folder| pattern.matches(&folder.to_string_lossy())))
}
