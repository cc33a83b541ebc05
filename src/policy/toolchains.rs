//! Where people's toolchains and package caches are.

use std::path::{Path, PathBuf};

/// Installed programs and downloaded packages.
pub const TOOLCHAINS: &[&str] = &[
    // Rust
    "~/.cargo/bin",
    "~/.cargo/registry",
    "~/.cargo/git",
    "~/.rustup",
    // JavaScript
    "~/.nvm",
    "~/.config/nvm",
    "~/.volta",
    "~/.bun",
    "~/.deno/bin",
    "~/.local/share/fnm",
    "~/.local/share/pnpm",
    "~/.cache/node",
    "~/.cache/node-gyp",
    "~/.cache/ms-playwright",
    "~/.cache/puppeteer",
    "~/.cache/Cypress",
    // Python
    "~/.pyenv",
    "~/.local/lib",
    "~/.local/pipx",
    "~/.local/share/pipx",
    "~/.local/share/uv/python",
    "~/.local/share/uv/tools",
    "~/.local/share/virtualenvs",
    "~/.local/share/pypoetry",
    "~/.local/share/hatch",
    "~/.cache/pypoetry/virtualenvs",
    "~/.virtualenvs",
    "~/.conda/envs",
    "~/nltk_data",
    // Go
    "~/go/bin",
    "~/go/pkg",
    // The JVM
    "~/.m2/repository",
    "~/.m2/wrapper",
    "~/.gradle/caches",
    "~/.gradle/wrapper",
    "~/.gradle/jdks",
    "~/.ivy2/cache",
    "~/.cache/coursier",
    "~/.sdkman/candidates",
    "~/.jdks",
    // Other languages
    "~/.rbenv",
    "~/.rvm",
    "~/.gem/ruby",
    "~/.local/share/gem/ruby",
    "~/.dotnet/tools",
    "~/.nuget/packages",
    "~/.ghcup",
    "~/.cabal/packages",
    "~/.cabal/store",
    "~/.opam",
    "~/.mix/archives",
    "~/.hex/packages",
    "~/.pub-cache/hosted",
    "~/perl5",
    // Version managers
    "~/.asdf",
    "~/.tool-versions",
    "~/.local/share/mise",
    "~/.local/state/mise",
    "~/.proto",
    "~/.nodenv",
    "~/.local/share/aquaproj-aqua",
    // Where macOS has them
    "~/Library/pnpm",
    "~/Library/Python",
    "~/Library/Java/JavaVirtualMachines",
    "~/Library/Android/sdk",
    "~/Library/Developer/Toolchains",
    "~/Library/Application Support/fnm",
    "~/Library/Application Support/hatch",
    "~/Library/Application Support/pipx",
    "~/Library/Application Support/pypoetry/venv",
    "~/Library/Caches/Coursier",
    "~/Library/Caches/Cypress",
    "~/Library/Caches/ms-playwright",
    "~/Library/Caches/node-gyp",
    "~/Library/Caches/pypoetry/virtualenvs",
    // What git ignores everywhere
    "~/.config/git/ignore",
];

/// The links by which `xcode-select` names the developer folder, whose programs those in `/usr/bin` start.
pub const XCODE_LINKS: &[&str] = &["/var/select/developer_dir", "/var/db/xcode_select_link"];

/// Where tools keep tokens and variables inside a toolchain's folder.
pub const INSTALLED_SECRETS: &[&str] = &[
    "etc/npmrc",
    "versions/node/*/etc/npmrc",
    "installs/node*/*/etc/npmrc",
    "node-versions/*/installation/etc/npmrc",
    "bin/postactivate",
    "*/bin/postactivate",
    ".condarc",
    "vars",
];

/// Caches that a tool writes even offline. It makes a new one where it cannot have throwaway changes to the user's.
pub const BUILD_CACHES: &[&str] = &[
    "~/.npm/_cacache",
    "~/.npm/_npx",
    "~/.cache/pnpm",
    "~/.cache/yarn",
    "~/.yarn/berry",
    "~/.cache/deno",
    "~/.cache/uv",
    "~/.cache/pip",
    "~/.cache/pre-commit",
    "~/.cache/go-build",
    "~/.cache/golangci-lint",
    "~/.cache/composer",
    "~/.cache/mise",
    "~/.cache/ccache",
    "~/.cache/sccache",
    "~/.cache/zig",
];

/// Variables that name a toolchain's own folder.
pub const TOOLCHAIN_VARIABLES: &[&str] = &[
    "RUSTUP_HOME",
    "GOROOT",
    "GOMODCACHE",
    "JAVA_HOME",
    "MAVEN_HOME",
    "ANDROID_HOME",
    "DOTNET_ROOT",
    "NVM_DIR",
    "PNPM_HOME",
    "COREPACK_HOME",
    "BUN_INSTALL",
    "PLAYWRIGHT_BROWSERS_PATH",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PYTHON_INSTALL_DIR",
    "GEM_HOME",
    "GEM_PATH",
    "RBENV_ROOT",
    "SDKROOT",
    "DEVELOPER_DIR",
    "VOLTA_HOME",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
];

/// Likewise for one of the [`BUILD_CACHES`].
pub const BUILD_CACHE_VARIABLES: &[&str] = &[
    "npm_config_cache",
    "NPM_CONFIG_CACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "GOCACHE",
    "CCACHE_DIR",
    "SCCACHE_DIR",
    "CARGO_TARGET_DIR",
];

/// Variables that list folders to search. Those may be projects of the user's, with secrets in them.
pub const SEARCH_VARIABLES: &[&str] = &[
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "PKG_CONFIG_PATH",
    "CMAKE_PREFIX_PATH",
    "PYTHONPATH",
    "NODE_PATH",
    "CLASSPATH",
    "PERL5LIB",
    "RUBYLIB",
];

/// Other variables that change what a build does.
pub const BUILD_VARIABLES: &[&str] = &[
    "CARGO_HOME",
    "GOPATH",
    "GRADLE_USER_HOME",
    "RUSTUP_TOOLCHAIN",
    "RUSTFLAGS",
    "GOFLAGS",
    "GOTOOLCHAIN",
    "CGO_ENABLED",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "NIX_CFLAGS_COMPILE",
    "NIX_LDFLAGS",
    "CI",
    // Registries, whose addresses lose their credentials
    "GOPROXY",
    "PIP_INDEX_URL",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_REGISTRY",
    "npm_config_registry",
];

/// Folders that hold the files of many programs, from the home directory.
const COMMON_FOLDERS: &[&str] = &[
    ".local",
    ".local/share",
    ".local/state",
    ".config",
    ".cache",
    "Library",
    "Library/Application Support",
    "Library/Caches",
];

/// Tells which folders are too much to show for one program's sake.
pub struct BroadFolders<'a> {
    pub home: &'a Path,
    /// Private paths, and toolchains that are shown in part. No folder around one of them is shown.
    pub guarded: Vec<PathBuf>,
}

impl BroadFolders<'_> {
    pub fn contains(&self, folder: &Path) -> bool {
        let is_common = COMMON_FOLDERS.iter().any(|name| self.home.join(name) == folder);
        // On macOS, `/tmp`, `/var` and `/etc` are links into `/private`.
        let usual_name = folder.strip_prefix("/private").map_or(folder.to_owned(), |rest| Path::new("/").join(rest));
        let is_near_top = usual_name.components().count() <= 2 || usual_name == Path::new("/var/tmp");
        is_common
            || is_near_top
            || self.home.starts_with(folder)
            || self.guarded.iter().any(|path| path.starts_with(folder))
    }
}

/// The application that a folder is part of. Xcode's programs load frameworks from all over it.
pub fn application_around(folder: &Path) -> Option<&Path> {
    folder.ancestors().filter(|ancestor| ancestor.extension().is_some_and(|ending| ending == "app")).last()
}

/// The folders that may be a program's installation, the widest first.
pub fn installation_candidates(program: &Path) -> impl Iterator<Item = &Path> {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let prefix = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    [packages, prefix, program.parent()].into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_folders_of_macos_are_too_much_to_show() {
        let broad = BroadFolders { home: Path::new("/Users/me"), guarded: Vec::new() };
        for folder in ["/private/tmp", "/private/var/tmp", "/Applications", "/Users/me/Library/Application Support"] {
            assert!(broad.contains(Path::new(folder)), "{folder}");
        }
        for folder in ["/private/tmp/sdk", "/opt/homebrew", "/Users/me/Library/Application Support/fnm"] {
            assert!(!broad.contains(Path::new(folder)), "{folder}");
        }
    }
}
