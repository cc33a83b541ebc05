//! Every server here is the test's own, on loopback. Names are under `.example`, and go only to such a server.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value, json};
use simple_dns::{CLASS, Name, Packet, Question, RCODE, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::agent::{Ask, Message, Update};
use crate::host::{Environment, process};
use crate::policy::network::{DNS_ADDRESS, PROXY_ADDRESS};
use crate::sandbox::{CommandRoom, Listeners};
use crate::task::limits::{DENIALS_PER_TASK, HTTP_HEADER_BYTES};
use crate::task::{Network, Reply, ToolKind};

const PATIENCE: Duration = Duration::from_secs(20);
const ANY_PORT: &str = "127.0.0.1:0";
const EMPTY_OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

struct RunningProxy {
    http: SocketAddr,
    dns: Option<SocketAddr>,
    messages: mpsc::UnboundedReceiver<Message>,
    _task: AbortOnDropHandle<io::Result<()>>,
}

fn plan(grants: &str, variables: &[(&str, &str)]) -> NetworkPlan {
    let allowed = Network(grants.split_whitespace().map(|grant| grant.parse().unwrap()).collect());
    let ambient = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    NetworkPlan { upstream: ambient, allowed, asks: false }
}

impl RunningProxy {
    fn start(plan: NetworkPlan) -> Self {
        Self::forwarding(plan, Vec::new())
    }

    fn forwarding(plan: NetworkPlan, forwarded: Vec<std::net::TcpListener>) -> Self {
        let dns = std::net::UdpSocket::bind(ANY_PORT).unwrap();
        let http = std::net::TcpListener::bind(ANY_PORT).unwrap();
        Self::on(RoomSockets { dns, http: Some(http), forwarded }.into(), plan)
    }

    fn on(sockets: ProxySockets, plan: NetworkPlan) -> Self {
        let (link, messages) = Link::new(CancellationToken::new());
        Self {
            http: sockets.http.as_ref().unwrap().local_addr().unwrap(),
            dns: sockets.dns.as_ref().map(|dns| dns.local_addr().unwrap()),
            messages,
            _task: AbortOnDropHandle::new(tokio::spawn(serve(sockets, plan, link))),
        }
    }

    async fn send(&self, text: &str) -> TestStream {
        let mut client = TestStream(TcpStream::connect(self.http).await.unwrap());
        client.write(text).await;
        client
    }

    async fn request(&self, line: &str) -> TestStream {
        self.send(&format!("{line} HTTP/1.1\r\n\r\n")).await
    }

    async fn look_up(&self, name: &str) {
        let mut query = Packet::new_query(7);
        query.questions.push(Question::new(Name::new_unchecked(name), TYPE::A.into(), CLASS::IN.into(), false));
        let client = UdpSocket::bind(ANY_PORT).await.unwrap();
        client.send_to(&query.build_bytes_vec().unwrap(), self.dns.unwrap()).await.unwrap();
        let mut buffer = [0; 512];
        let length = timeout(PATIENCE, client.recv(&mut buffer)).await.unwrap().unwrap();
        let reply = Packet::parse(&buffer[..length]).unwrap();
        assert_eq!((reply.id(), reply.rcode()), (7, RCODE::NameError));
        assert_eq!(reply.questions[0].qname.to_string(), name);
    }

    fn denials(&mut self) -> Vec<String> {
        let mut details = Vec::new();
        while let Ok(message) = self.messages.try_recv() {
            let Message::Update(Update::Denied(call)) = message else { panic!("not a denial") };
            assert_eq!((call.name.as_str(), call.kind), ("network", ToolKind::Fetch));
            details.push(call.detail);
        }
        details
    }

    async fn question(&mut self, expected: Value) -> oneshot::Sender<Reply> {
        let message = timeout(PATIENCE, self.messages.recv()).await.unwrap();
        let Some(Message::Ask(Ask::Exception(_, details), reply)) = message else { panic!("not a question") };
        assert_eq!(details, expected);
        reply
    }
}

struct TestServer {
    listener: TcpListener,
    address: SocketAddr,
}

impl TestServer {
    async fn start() -> Self {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        Self { address: listener.local_addr().unwrap(), listener }
    }

    async fn accept(&self) -> TestStream {
        TestStream(timeout(PATIENCE, self.listener.accept()).await.unwrap().unwrap().0)
    }

    /// Answers one request, and returns its head.
    async fn answer(&self, response: &str) -> String {
        let mut stream = self.accept().await;
        let head = stream.head().await;
        stream.write(response).await;
        head
    }
}

struct TestStream(TcpStream);

impl TestStream {
    async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    async fn read_through(&mut self, end: &str) -> String {
        let mut text = String::new();
        while !text.ends_with(end) {
            text.push(timeout(PATIENCE, self.0.read_u8()).await.unwrap().expect(&text).into());
        }
        text
    }

    async fn head(&mut self) -> String {
        self.read_through("\r\n\r\n").await
    }

    async fn expect_status(&mut self, status: u16) -> String {
        let head = self.head().await;
        assert!(head.starts_with(&format!("HTTP/1.1 {status} ")), "{head}");
        head
    }

    /// The body of one of the proxy's own answers.
    async fn failure(&mut self, status: u16) -> String {
        let head = self.expect_status(status).await;
        let body = self.read_through("\n").await;
        assert!(head.contains(body.trim()), "{head}");
        body
    }

    async fn expect_end(&mut self) {
        assert!(timeout(PATIENCE, self.0.read_u8()).await.unwrap().is_err());
    }
}

#[tokio::test]
async fn a_tunnel_carries_early_data_and_a_half_close() {
    let server = TestServer::start().await;
    let authority = format!("localhost:{}", server.address.port());
    let proxy = RunningProxy::start(plan(&authority, &[]));
    let mut client = proxy.send(&format!("CONNECT {authority} HTTP/1.1\r\n\r\nping")).await;
    client.expect_status(200).await;
    let mut far_end = server.accept().await;
    assert_eq!(far_end.read_through("ping").await, "ping");
    client.0.shutdown().await.unwrap();
    far_end.expect_end().await;
    far_end.write("pong").await;
    assert_eq!(client.read_through("pong").await, "pong");
}

#[tokio::test]
async fn an_http_1_0_client_gets_a_tunnel() {
    let server = TestServer::start().await;
    let proxy = RunningProxy::start(plan(&server.address.to_string(), &[]));
    let mut client = proxy.send(&format!("CONNECT {} HTTP/1.0\r\n\r\n", server.address)).await;
    assert!(client.head().await.contains(" 200 "));
    client.write("ping").await;
    server.accept().await.read_through("ping").await;
}

#[tokio::test]
async fn each_request_of_a_connection_is_judged_by_itself() {
    let server = TestServer::start().await;
    let address = server.address;
    let mut proxy = RunningProxy::start(plan(&address.to_string(), &[]));
    let headers = "Host: other.example\r\nProxy-Authorization: x\r\nConnection: X-Hop\r\nX-Hop: 1\r\nContent-Length: 4";
    let mut client = proxy.send(&format!("POST http://{address}?a=b HTTP/1.1\r\n{headers}\r\n\r\nping")).await;
    let mut far_end = server.accept().await;
    let sent = far_end.read_through("ping").await;
    assert_eq!(sent, format!("POST /?a=b HTTP/1.1\r\nHost: {address}\r\nContent-Length: 4\r\n\r\nping"));
    far_end.write("HTTP/1.0 200 OK\r\nConnection: close\r\n\r\npong").await;
    drop(far_end);
    client.expect_status(200).await;
    assert_eq!(client.read_through("0\r\n\r\n").await, "4\r\npong\r\n0\r\n\r\n");

    let detail = "other.example (allow it with --network other.example)";
    for line in ["GET http://other.example/", "CONNECT Other.Example.:443"] {
        client.write(&format!("{line} HTTP/1.1\r\nHost: {address}\r\n\r\n")).await;
        assert_eq!(client.failure(403).await, format!("errand refused {detail}\n"));
    }
    assert_eq!(proxy.denials(), [detail]);
}

#[tokio::test]
async fn bad_requests_and_broken_servers_are_explained() {
    let server = TestServer::start().await;
    let address = server.address;
    let mut proxy = RunningProxy::start(plan(&address.to_string(), &[]));
    for line in ["GET /", "GET https://a.example/", "CONNECT a.example", "CONNECT a.example:0", "CONNECT a$b.example:1"]
    {
        assert!(proxy.request(line).await.failure(400).await.contains("takes CONNECT"), "{line}");
    }
    let endless = format!("GET http://{address}/ HTTP/1.1\r\nX: {}", "x".repeat(HTTP_HEADER_BYTES));
    proxy.send(&endless).await.expect_status(431).await;

    let mut client = proxy.request(&format!("GET http://{address}/")).await;
    server.answer("nonsense\r\n\r\n").await;
    assert!(client.failure(502).await.contains(&format!("cannot reach {address}")));
    assert!(proxy.denials().is_empty());
}

#[tokio::test]
async fn the_users_proxy_gets_granted_hosts_with_its_credentials() {
    let upstream = TestServer::start().await;
    let url = format!("http://me:p%40ss@{}", upstream.address);
    let variables =
        [("https_proxy", url.as_str()), ("HTTP_PROXY", url.as_str()), ("ALL_PROXY", "socks://unused.example")];
    let proxy = RunningProxy::start(plan("*.a.example", &variables));
    let credentials = "Proxy-Authorization: Basic bWU6cEBzcw==\r\n\r\n";

    let mut client = proxy.request("CONNECT Git.a.example.:22").await;
    let head = upstream.answer("HTTP/1.1 200 OK\r\n\r\nbanner").await;
    assert_eq!(head, format!("CONNECT git.a.example:22 HTTP/1.1\r\nHost: git.a.example:22\r\n{credentials}"));
    client.expect_status(200).await;
    assert_eq!(client.read_through("banner").await, "banner");

    let mut client = proxy.request("GET http://me@www.a.example/x").await;
    let head = upstream.answer(EMPTY_OK).await;
    assert_eq!(head, format!("GET http://www.a.example/x HTTP/1.1\r\nHost: www.a.example\r\n{credentials}"));
    client.expect_status(200).await;

    for line in ["CONNECT www.a.example:443", "GET http://www.a.example/"] {
        let mut client = proxy.request(line).await;
        upstream.answer("HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n").await;
        assert!(client.failure(502).await.contains("the user's proxy answered 407"));
    }
    proxy.request("CONNECT b.example:443").await.failure(403).await;
}

#[tokio::test]
async fn an_unusable_proxy_fails_all_but_loopback() {
    let server = TestServer::start().await;
    for scheme in ["socks5", "https", "gopher"] {
        let url = format!("{scheme}://me:s3cret@{}", server.address);
        let proxy = RunningProxy::start(plan(&format!("a.example {}", server.address), &[("ALL_PROXY", &url)]));
        let body = proxy.request("CONNECT a.example:443").await.failure(502).await;
        assert_eq!(body, "errand's proxy cannot use the user's ALL_PROXY: only an http:// proxy is supported\n");
        proxy.request(&format!("CONNECT {}", server.address)).await.expect_status(200).await;
    }
}

#[test]
fn no_proxy_exempts_a_host() {
    let variables = plan("", &[("HTTPS_PROXY", "proxy.example:3128"), ("no_proxy", ".a.example")]).upstream;
    let choose = |host: &str| {
        let target = crate::policy::network::NetworkTarget { host: url::Host::Domain(host.into()), port: 443 };
        upstream::choose(&variables, &hyper::http::uri::Scheme::HTTPS, &target).unwrap().map(|proxy| proxy.address)
    };
    assert_eq!(choose("www.a.example"), None);
    assert_eq!(choose("b.example").as_deref(), Some("proxy.example:3128"));
}

#[tokio::test]
async fn a_host_is_one_question_whose_answer_lasts() {
    let upstream = TestServer::start().await;
    let url = upstream.address.to_string();
    let mut proxy = RunningProxy::start(NetworkPlan { asks: true, ..plan("", &[("ALL_PROXY", &url)]) });

    let impatient = proxy.request("CONNECT a.example:443").await;
    let reply = proxy.question(json!({"host": "a.example", "port": 443})).await;
    let waiting = [proxy.request("CONNECT a.example:443").await, proxy.request("GET http://a.example/").await];
    drop(impatient);
    // The next question shows that the proxy has seen all of the above.
    let mut refused = proxy.request("CONNECT a.example:22").await;
    proxy.question(json!({"host": "a.example", "port": 22})).await.send(Reply::Deny).unwrap();
    refused.failure(403).await;
    proxy.request("CONNECT a.example:22").await.failure(403).await;

    reply.send(Reply::Approve).unwrap();
    let later = proxy.request("CONNECT a.example:443").await;
    for _ in 0..3 {
        upstream.answer(EMPTY_OK).await;
    }
    for mut client in waiting.into_iter().chain([later]) {
        client.expect_status(200).await;
    }
    assert!(proxy.denials().is_empty());
}

#[tokio::test]
async fn lookups_find_nothing_and_are_reported_once_up_to_a_limit() {
    let mut proxy = RunningProxy::start(plan("example.org", &[]));
    for name in ["PyPI.org", "pypi.org", "_https._tcp.pypi.org", "example.org", "wiki", "a.test", "a;b.example.com"] {
        proxy.look_up(name).await;
    }
    assert_eq!(proxy.denials(), ["pypi.org (allow it with --network packages)"]);
    for number in 0..2 * DENIALS_PER_TASK {
        proxy.look_up(&format!("host{number}.example.com")).await;
    }
    assert_eq!(proxy.denials().len(), DENIALS_PER_TASK - 1);
}

#[test]
fn a_name_that_points_at_itself_is_answered() {
    let answer = dns::answer(b"id\x01\0\0\x01\0\0\0\0\0\0\xc0\x0c\0\x01\0\x01").unwrap();
    assert_eq!(Packet::parse(&answer.reply).unwrap().rcode(), RCODE::NameError);
    assert_eq!(answer.wanted, None);
}

/// A second loopback address stands in for the sandbox's own network, and only Linux has one.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_named_loopback_port_is_forwarded_until_the_proxy_is_dropped() {
    let server = TestServer::start().await;
    let inside = SocketAddr::from(([127, 0, 0, 78], server.address.port()));
    let listener = std::net::TcpListener::bind(inside).unwrap();
    let proxy = RunningProxy::forwarding(plan(&server.address.to_string(), &[]), vec![listener]);
    let mut client = TestStream(TcpStream::connect(inside).await.unwrap());
    let mut far_end = server.accept().await;
    far_end.write("banner").await;
    client.read_through("banner").await;
    drop(proxy);
    client.expect_end().await;
    far_end.expect_end().await;
}

#[tokio::test]
async fn dropping_the_proxy_ends_tunnels_and_downloads() {
    let server = TestServer::start().await;
    let proxy = RunningProxy::start(plan(&server.address.to_string(), &[]));
    let mut tunnel = proxy.request(&format!("CONNECT {}", server.address)).await;
    let tunnel_end = server.accept().await;
    tunnel.expect_status(200).await;
    let mut download = proxy.request(&format!("GET http://{}/", server.address)).await;
    let mut download_end = server.accept().await;
    download_end.head().await;
    download_end.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf").await;
    download.read_through("half").await;
    drop(proxy);
    for mut stream in [tunnel, tunnel_end, download, download_end] {
        stream.expect_end().await;
    }
}

#[tokio::test]
async fn a_connection_past_the_limit_waits_for_a_tunnel_to_end() {
    let server = TestServer::start().await;
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let address = listener.local_addr().unwrap();
    let (link, _messages) = Link::new(CancellationToken::new());
    let denials = Arc::new(DenialReporter::new(link, false));
    let router = Arc::new(ProxyRouter::new(&plan(&server.address.to_string(), &[]), denials));
    tokio::spawn(
        ConnectionLimit::new(1).accept(listener, move |client| http::serve_client(client, router.clone(), None)),
    );
    let connect = async || {
        let mut client = TestStream(TcpStream::connect(address).await.unwrap());
        client.write(&format!("CONNECT {} HTTP/1.1\r\n\r\n", server.address)).await;
        client
    };
    let mut first = connect().await;
    first.expect_status(200).await;
    let mut second = connect().await;
    assert!(timeout(Duration::from_millis(100), second.head()).await.is_err());
    drop(first);
    drop(server.accept().await);
    second.expect_status(200).await;
}

/// As under Seatbelt. Returns the commands' variables too.
fn proxy_on_shared_loopback(plan: NetworkPlan) -> (RunningProxy, Environment) {
    let mut room = CommandRoom {
        view: Default::default(),
        environment: Environment::new(),
        directory: "/".into(),
        listeners: Listeners { dns: DNS_ADDRESS, http: Some(PROXY_ADDRESS), forwarded: Vec::new() },
        shares_network: false,
        has_path_gate: false,
    };
    let proxy = RunningProxy::on(listen_on_shared_loopback(&mut room).unwrap().unwrap(), plan);
    assert_eq!(room.listeners.http.map(SocketAddr::from), Some(proxy.http));
    (proxy, room.environment)
}

#[tokio::test]
async fn on_a_shared_loopback_a_stranger_and_another_task_are_neither_served_nor_on_record() {
    use base64::Engine;
    let server = TestServer::start().await;
    let (mut proxy, own) = proxy_on_shared_loopback(plan(&server.address.to_string(), &[]));
    let (_other_proxy, others) = proxy_on_shared_loopback(plan("", &[]));
    let header = |variables: &Environment| {
        let url = url::Url::parse(&variables["HTTPS_PROXY"]).unwrap();
        let credentials = format!("{}:{}", url.username(), url.password().unwrap());
        format!("Proxy-Authorization: Basic {}\r\n", base64::engine::general_purpose::STANDARD.encode(credentials))
    };
    let tunnel = format!("CONNECT {}", server.address);

    for shown in [String::new(), "Proxy-Authorization: Basic\r\n".into(), header(&others)] {
        for line in [&tunnel, &format!("GET http://{}/", server.address), "CONNECT refused.example:443"] {
            proxy.send(&format!("{line} HTTP/1.1\r\n{shown}\r\n")).await.failure(407).await;
        }
    }
    assert!(proxy.denials().is_empty());

    proxy.send(&format!("{tunnel} HTTP/1.1\r\n{}\r\n", header(&own))).await.expect_status(200).await;
    proxy.send(&format!("CONNECT refused.example:443 HTTP/1.1\r\n{}\r\n", header(&own))).await.failure(403).await;
    assert_eq!(proxy.denials().len(), 1);
}

#[tokio::test]
async fn git_finds_the_password_in_its_variables_and_the_next_hop_never_sees_it() {
    let upstream = TestServer::start().await;
    let users_proxy = format!("http://{}", upstream.address);
    let (_proxy, mut variables) = proxy_on_shared_loopback(plan("code.example", &[("http_proxy", &users_proxy)]));
    variables.insert("PATH".into(), std::env::var("PATH").unwrap());
    let mut git = process::command("git", &variables, "/".as_ref());
    git.args(["ls-remote", "http://code.example/a.git"]);

    let _git = AbortOnDropHandle::new(tokio::spawn(process::run_quietly(git)));
    let head = upstream.answer(EMPTY_OK).await;

    assert!(head.starts_with("GET http://code.example/a.git/"), "{head}");
    assert!(!head.to_lowercase().contains("authorization"), "{head}");
}
