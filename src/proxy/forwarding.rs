//! Joins a port of the sandbox's loopback to the same port of the machine's.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpStream;

pub async fn forward(client: TcpStream, addresses: Vec<SocketAddr>) {
    if let Err(cause) = join(client, &addresses).await {
        tracing::debug!(?addresses, %cause, "a forwarded connection failed");
    }
}

async fn join(mut client: TcpStream, addresses: &[SocketAddr]) -> io::Result<()> {
    let mut server = TcpStream::connect(addresses).await?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
