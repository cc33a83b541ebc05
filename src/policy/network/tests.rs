use super::*;
use crate::task::parse_host;

fn network(grants: &str) -> Network {
    Network(grants.split_whitespace().map(|grant| grant.parse().unwrap()).collect())
}

fn target(authority: &str) -> NetworkTarget {
    let (host, port) = authority.rsplit_once(':').unwrap();
    NetworkTarget { host: parse_host(host).unwrap(), port: port.parse().unwrap() }
}

fn addresses(list: &str) -> Vec<IpAddr> {
    list.split_whitespace().map(|address| address.parse().unwrap()).collect()
}

fn own_addresses() -> Vec<IpAddr> {
    addresses("127.0.0.1 ::1 203.0.113.7 2001:db8:0:1::7")
}

#[test]
fn a_target_is_judged_by_its_name_and_port() {
    use AddressScope::{Any, Public};
    for (grants, wanted, verdict) in [
        ("", "pypi.org:443", Err("pypi.org (allow it with --network packages)")),
        ("packages", "PyPI.org.:443", Ok(Public)),
        ("packages", "static.crates.io:80", Ok(Public)),
        ("packages", "pypi.org:22", Err("pypi.org:22 (allow it with --network pypi.org:22)")),
        ("packages", "a.pypi.org:443", Err("a.pypi.org (allow it with --network a.pypi.org)")),
        ("packages", "github.com:443", Err("github.com (allow it with --network github.com)")),
        ("all", "github.com:22", Ok(Public)),
        ("all", "198.51.100.1:443", Ok(Public)),
        ("all github.com", "github.com:22", Ok(Any)),
        ("github.com:443", "github.com:22", Err("github.com:22 (allow it with --network github.com:22)")),
        ("*.example.com", "git.example.com:443", Ok(Any)),
        ("10.0.0.5", "[::ffff:10.0.0.5]:80", Ok(Any)),
        ("localhost:80", "127.0.0.1:80", Ok(Any)),
        ("all", "0x7f.1:80", Err("127.0.0.1:80 (a private address; allow it with --network 127.0.0.1:80)")),
    ] {
        let found = judge_target(&network(grants), &target(wanted), &own_addresses());
        assert_eq!(found.map_err(|denial| denial.to_string()), verdict.map_err(String::from), "{grants} / {wanted}");
    }
}

/// This is all that can be judged behind the user's proxy, which resolves names itself.
#[test]
fn a_plainly_private_host_must_be_named() {
    for host in ["localhost", "a.localhost", "wiki", "nas.local", "db.internal", "10.0.0.5", "[fd00::1]", "203.0.113.7"]
    {
        let authority = format!("{host}:80");
        let judge = |grants| judge_target(&network(grants), &target(&authority), &own_addresses());
        assert_eq!(judge("all packages").unwrap_err().cause, DenialCause::PrivateHost, "{host}");
        assert_eq!(judge(&authority), Ok(AddressScope::Any), "{host}");
    }
}

#[test]
fn private_addresses_are_known_in_every_form() {
    let private = "0.0.0.0 0.1.2.3 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 100.127.255.255
        169.254.169.254 168.63.129.16 192.0.0.192 198.19.0.1 224.0.0.1 255.255.255.255
        :: ::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1
        64:ff9b::169.254.169.254 64:ff9b:1::1 2002:c0a8:101::1 2001::1
        203.0.113.7 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2001:db8:0:1::7 2001:db8:0:1::1";
    let public = "198.51.100.1 203.0.113.8 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255
        2001:db8:0:2::7 ::ffff:198.51.100.1 64:ff9b::198.51.100.1 2002:c633:6401::1";
    let resolved = [addresses(private), addresses(public)].concat();
    let judge = |scope| judge_addresses(&target("example.com:443"), scope, &resolved, &own_addresses());
    assert_eq!(judge(AddressScope::Public), Ok(addresses(public)));
    assert_eq!(judge(AddressScope::Any).as_ref(), Ok(&resolved));
}

#[test]
fn approving_a_name_does_not_open_its_private_addresses() {
    let target = target("pypi.org:443");
    let scope = judge_target(&Network::default(), &target, &[]).unwrap_err().scope_if_approved();
    let denial = judge_addresses(&target, scope, &addresses("10.0.0.5"), &[]).unwrap_err();
    assert_eq!(denial.to_string(), "pypi.org:443 (a private address; allow it with --network pypi.org:443)");
}

#[test]
fn a_lookup_is_reported_if_a_grant_would_help() {
    for (grants, name, report) in [
        ("", "pypi.org", Some("pypi.org (allow it with --network packages)")),
        ("packages", "example.com", Some("example.com (allow it with --network example.com)")),
        ("all", "db.internal", Some("db.internal (a private address; allow it with --network db.internal)")),
        ("db.internal", "db.internal", None),
        ("packages", "pypi.org", None),
        ("all", "example.com", None),
        ("example.com:22", "example.com", None),
        ("", "wiki", None),
        ("", "nas.local", None),
        ("", "a.b.test", None),
        ("", "1.0.0.127.in-addr.arpa", None),
    ] {
        let denial = judge_lookup(&network(grants), &parse_host(name).unwrap());
        assert_eq!(denial.map(|denial| denial.to_string()).as_deref(), report, "{grants} / {name}");
    }
}

#[test]
fn a_forwarded_port_leads_only_where_it_was_named() {
    let allowed = network("all localhost:1 127.0.0.2:2 example.com:3");
    let found = [1, 2, 3].map(|port| format!("{:?}", forwarded_addresses(&allowed, port)));
    assert_eq!(found, ["[127.0.0.1:1, [::1]:1]", "[127.0.0.2:2]", "[]"]);
}

#[test]
fn the_users_proxy_is_in_the_plan_and_not_with_the_commands() {
    let ambient = Environment::from([
        ("https_proxy".into(), "http://me:s3cret@proxy:3128".into()),
        ("NO_PROXY".into(), "s3cret.example".into()),
        ("MAVEN_OPTS".into(), "-Dhttp.proxyPassword=s3cret".into()),
        ("TOKEN".into(), "s3cret".into()),
        ("SSL_CERT_FILE".into(), "/etc/company.pem".into()),
    ]);
    let variables = command_variables(&ambient);
    assert_eq!(variables["https_proxy"], "http://127.0.0.77:13128");
    assert_eq!(variables["SSL_CERT_FILE"], "/etc/company.pem");
    assert!(!format!("{variables:?}").contains("s3cret"));

    let asking = NetworkPlan::new(Network::default(), true, &ambient);
    assert!(asking.has_proxy());
    assert_eq!(Vec::from_iter(asking.upstream.keys()), ["NO_PROXY", "https_proxy"]);
    assert_eq!(NetworkPlan::new(Network::default(), false, &ambient), NetworkPlan::default());
}
