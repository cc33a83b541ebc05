//! The hosts that `--network packages` opens.

use url::Host;

/// No general code host or object store is among them: anyone can receive data there.
const REGISTRIES: &[&str] = &[
    // JavaScript.
    "registry.npmjs.org",
    "registry.npmjs.com",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "jsr.io",
    "npm.jsr.io",
    // Python and conda.
    "pypi.org",
    "pypi.python.org",
    "files.pythonhosted.org",
    "conda.anaconda.org",
    "repo.anaconda.com",
    // Rust.
    "crates.io",
    "index.crates.io",
    "static.crates.io",
    // Go.
    "proxy.golang.org",
    "sum.golang.org",
    // The JVM and Android.
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "plugins-artifacts.gradle.org",
    "maven.google.com",
    "dl.google.com",
    "repo.clojars.org",
    // Ruby.
    "rubygems.org",
    "index.rubygems.org",
    // .NET.
    "api.nuget.org",
    "www.nuget.org",
    "globalcdn.nuget.org",
    // PHP.
    "packagist.org",
    "repo.packagist.org",
    // Erlang and Elixir.
    "hex.pm",
    "repo.hex.pm",
    "builds.hex.pm",
    // Dart.
    "pub.dev",
    // Haskell.
    "hackage.haskell.org",
    // R.
    "cran.r-project.org",
    "cloud.r-project.org",
    // Perl.
    "www.cpan.org",
    "cpan.metacpan.org",
];

pub(super) fn is_registry(host: &Host) -> bool {
    matches!(host, Host::Domain(domain) if REGISTRIES.contains(&domain.as_str()))
}
