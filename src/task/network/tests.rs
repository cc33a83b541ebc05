use figment::Figment;
use figment::providers::{Format, Toml};
use serde_json::json;

use super::*;

fn network(grants: &str) -> Network {
    Network(grants.split_whitespace().map(|grant| grant.parse().unwrap()).collect())
}

#[test]
fn a_grant_has_one_spelling() {
    for (written, shown) in [
        ("packages", "packages"),
        (" ALL ", "all"),
        ("PyPI.org.", "pypi.org"),
        ("bücher.example:8443", "xn--bcher-kva.example:8443"),
        ("*.Example.com", "*.example.com"),
        ("build_cache", "build_cache"),
        ("all:80", "all:80"),
        ("10.0.0.5", "10.0.0.5"),
        ("0x7f.1:80", "127.0.0.1:80"),
        ("[0:0::1]:80", "[::1]:80"),
        ("[FD00::1]", "[fd00::1]"),
        ("[::ffff:10.0.0.5]", "10.0.0.5"),
    ] {
        let grant: NetworkGrant = written.parse().unwrap();
        assert_eq!(json!(grant), json!(shown));
        assert_eq!(shown.parse(), Ok(grant));
    }
}

#[test]
fn a_bad_grant_is_refused_with_a_hint() {
    for (written, hint) in [
        ("https://me:s3cret@pypi.org/simple", "a URL is not a host; give `pypi.org`"),
        ("pypi.org/simple", "give `pypi.org`"),
        ("https://example.com:8443", "give `example.com:8443`"),
        ("http://localhost/", "give `localhost:80`"),
        ("10.0.0.0/8", "a range of addresses"),
        ("localhost", "needs a port, as in `localhost:5432`"),
        ("app.localhost", "needs a port"),
        ("127.0.0.2", "needs a port"),
        ("0.0.0.0", "needs a port"),
        ("[::1]", "needs a port"),
        ("[::ffff:127.0.0.1]", "needs a port"),
        ("::1", "needs brackets"),
        ("example.com:0", "not a port"),
        ("example.com:https", "not a port"),
    ] {
        let error = written.parse::<NetworkGrant>().unwrap_err();
        assert!(error.contains(hint) && !error.contains("s3cret"), "{written}: {error}");
    }
    for written in ["", "*", "*.", "*.10.0.0.1", "a.*.com", "a..com", "a.com,b.com", "a b", "5432", "none", "all."] {
        assert_eq!(written.parse::<NetworkGrant>(), Err(format!("`{written}` is not a host; {FORMS}")));
    }
}

#[test]
fn the_config_takes_a_switch_a_grant_or_a_list() {
    let read = |value: &str| {
        let config = Figment::from(Toml::string(&format!("network = {value}")));
        config.extract_inner::<Network>("network").map_err(|error| error.to_string())
    };
    for (value, list) in [
        ("true", json!(["all"])),
        ("false", json!([])),
        ("'packages'", json!(["packages"])),
        ("['packages', 'Example.com:22']", json!(["packages", "example.com:22"])),
    ] {
        assert_eq!(json!(read(value).unwrap()), list);
        assert_eq!(read(value).unwrap(), serde_json::from_value(list).unwrap());
    }
    assert!(read("false").unwrap().is_off());
    assert!(read("['localhost']").unwrap_err().contains("needs a port"));
    assert!(read("1").unwrap_err().contains("true, false, or a list"));
    assert_eq!(json!(NetworkGrant::schema())["type"], "string");
}

#[test]
fn a_config_covers_what_opens_nothing_more() {
    for (config, asked, is_covered) in [
        ("", "packages", false),
        ("all", "all", true),
        ("all", "packages", true),
        ("all", "example.com", false),
        ("packages", "all", false),
        ("packages", "pypi.org", false),
        ("packages example.com", "example.com:22", true),
        ("example.com:22", "example.com", false),
        ("example.com:22", "example.com:23", false),
        ("example.com", "*.example.com", false),
        ("*.example.com", "a.b.example.com", true),
        ("*.example.com", "*.example.com", true),
        ("*.example.com", "*.b.example.com", true),
        ("*.example.com", "example.com", false),
        ("*.example.com", "badexample.com", false),
        ("localhost:80", "[::1]:80", true),
        ("localhost:80", "127.0.0.2:80", false),
        ("example.com", "127.0.0.1:80", false),
    ] {
        assert_eq!(network(config).covers(&asked.parse().unwrap()), is_covered, "{config} / {asked}");
    }
}

#[test]
fn only_loopback_ports_are_forwarded() {
    let network = network("all localhost:5432 example.com:22 [::1]:80 127.0.0.1:5432");
    assert_eq!(network.forwarded_ports(), [80, 5432]);
}
