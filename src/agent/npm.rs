//! Vendors ship a native program behind an npm launcher, which starts Node only to find it.

use std::path::{Path, PathBuf};

/// The processor, as npm names it in packages for one platform.
pub const PROCESSOR: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
/// The operating system, likewise.
pub const SYSTEM: &str = if cfg!(target_os = "macos") { "darwin" } else { "linux" };

/// If `program` leads to the file `launcher` of `package`: the file `native`, where Node would find it from there.
pub fn behind_launcher(program: &Path, package: &str, launcher: &str, native: &str) -> Option<PathBuf> {
    let program = program.canonicalize().ok().filter(|path| path.ends_with(Path::new(package).join(launcher)))?;
    let folder = program.ancestors().find(|folder| folder.ends_with(package))?;
    let packages = [folder.join("node_modules"), folder.ancestors().nth(package.split('/').count())?.into()];
    packages.into_iter().map(|packages| packages.join(native)).find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_native_program_is_found_inside_or_beside_the_package_and_only_behind_its_launcher() {
        for packages in ["node_modules", "node_modules/@v/cli/node_modules"] {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().canonicalize().unwrap();
            let create = |path: &str| {
                std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
                std::fs::write(root.join(path), "").map(|()| root.join(path)).unwrap()
            };
            let find = |program: &Path| behind_launcher(program, "@v/cli", "bin/cli.js", "@v/cli-os/cli");
            std::os::unix::fs::symlink(create("node_modules/@v/cli/bin/cli.js"), root.join("cli")).unwrap();
            assert_eq!(find(&root.join("cli")), None);
            let native = create(&format!("{packages}/@v/cli-os/cli"));
            assert_eq!(find(&root.join("cli")), Some(native));
            assert_eq!(find(&create("node_modules/@v/cli/bin/wrapper.js")), None);
        }
    }
}
