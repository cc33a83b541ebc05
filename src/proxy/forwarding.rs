//! Joins a port of the sandbox's loopback to the same port of the machine's.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpStream;

pub async fn forward(client: TcpStream, addresses: Vec<SocketAddr>) {
    if let Err(cause) = join(client, &addresses).await {
        tracing::debug!(?addresses, %cause, "a forwarded connection failed");
    }
}

async fn join(client: TcpStream, addresses: &[SocketAddr]) -> io::Result<()> {
    let server = TcpStream::connect(addresses).await?;
    server.set_nodelay(true)?;
    super::copy_both_ways(client, server).await
}
