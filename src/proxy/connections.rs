//! Accepts the commands' connections, up to one limit for all listeners.

use std::convert::Infallible;
use std::sync::Arc;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

#[derive(Clone)]
pub struct ConnectionLimit(Arc<Semaphore>);

impl ConnectionLimit {
    pub fn new(most_connections: usize) -> Self {
        Self(Arc::new(Semaphore::new(most_connections)))
    }

    /// Connections past the limit wait in the kernel's backlog. Dropping the future ends those that it accepted.
    pub async fn accept<F>(self, mut listener: TcpListener, serve: impl Fn(TcpStream) -> F) -> Infallible
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut connections = JoinSet::new();
        loop {
            let (client, _) = Listener::accept(&mut listener).await;
            let place = self.0.clone().acquire_owned().await;
            // The sender has already chosen its packets, and a second wait to fill them only adds delay.
            let _ = client.set_nodelay(true);
            let connection = serve(client);
            while connections.try_join_next().is_some() {}
            connections.spawn(async move {
                connection.await;
                drop(place);
            });
        }
    }
}
