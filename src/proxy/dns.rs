//! The sandbox's name server. It finds nothing and asks nobody: it only learns which host a command wanted.

use std::io;
use std::ops::Range;

use simple_dns::{Name, Packet, PacketFlag, RCODE, header_buffer};
use tokio::net::UdpSocket;
use url::Host;

use super::denials::DenialReporter;
use crate::policy::network::judge_lookup;
use crate::task::{Network, parse_host};

/// Room for the longest name and a resolver's options.
const QUERY_BYTES: usize = 1232;
/// In a packet's header: how many answers, authorities and additional records follow the questions.
const RECORD_COUNTS: Range<usize> = 6..12;

pub struct DnsAnswer {
    /// An NXDOMAIN packet.
    pub reply: Vec<u8>,
    pub wanted: Option<Host>,
}

pub(super) async fn serve(socket: UdpSocket, allowed: &Network, denials: &DenialReporter) -> io::Result<()> {
    let mut buffer = [0; QUERY_BYTES];
    loop {
        let (length, client) = socket.recv_from(&mut buffer).await?;
        let Some(answer) = answer(&buffer[..length]) else { continue };
        if let Some(denial) = answer.wanted.and_then(|host| judge_lookup(allowed, &host)) {
            denials.report_lookup(&denial);
        }
        // A client that has gone concerns nobody else.
        let _ = socket.send_to(&answer.reply, client).await;
    }
}

/// `None` if the packet is no query. One whose question cannot be read is still answered, so that nothing waits.
pub fn answer(query: &[u8]) -> Option<DnsAnswer> {
    if header_buffer::has_flags(query, PacketFlag::RESPONSE).ok()? {
        return None;
    }
    // Only the question matters, so a command's records never reach their many parsers.
    let mut bare_query = query.to_vec();
    bare_query.get_mut(RECORD_COUNTS)?.fill(0);
    let question = Packet::parse(&bare_query).ok().and_then(|query| query.questions.into_iter().next());
    let wanted = question.as_ref().and_then(|question| wanted_host(&question.qname));
    let mut reply = Packet::new_reply(header_buffer::id(query).ok()?);
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    *reply.rcode_mut() = RCODE::NameError;
    reply.questions.extend(question);
    Some(DnsAnswer { reply: reply.build_bytes_vec().ok()?, wanted })
}

/// A lookup of a service, such as `_https._tcp.example.com`, wants the host after the underscored labels.
fn wanted_host(name: &Name) -> Option<Host> {
    let labels: Vec<&[u8]> = name.as_bytes().skip_while(|label| label.starts_with(b"_")).collect();
    parse_host(str::from_utf8(&labels.join(&b'.')).ok()?)
}
