//! Carries TCP to the API server, TLS and all. It can take as long as a distant cluster, and fall silent as a lost route.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use crate::control_plane::write_kubeconfig;
use crate::{ControlPlane, RUNTIME, User};

pub struct Relay {
    /// Reaches the server through the relay.
    pub user: User,
    silences: watch::Sender<()>,
    server: JoinHandle<()>,
}

impl Relay {
    pub fn start(plane: &ControlPlane, user: &User) -> Self {
        Self::with_round_trip(plane, user, Duration::ZERO)
    }

    pub fn with_round_trip(plane: &ControlPlane, user: &User, round_trip: Duration) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, target) = (listener.local_addr().unwrap(), plane.url.replace("https://", ""));
        let name = format!("relay-{}", address.port());
        let kubeconfig = write_kubeconfig(plane.folder(), &name, &format!("https://{address}"), &user.token);
        let silences = watch::Sender::new(());
        let sender = silences.clone();
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (mut client, _) = listener.accept().await.unwrap();
                let (mut server, mut silence) = (TcpStream::connect(&target).await.unwrap(), sender.subscribe());
                connections.spawn(async move {
                    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
                    let requests = carry(from_client, to_server, round_trip / 2);
                    let replies = carry(from_server, to_client, round_trip / 2);
                    tokio::select! {
                        _ = futures::future::try_join(requests, replies) => {}
                        _ = silence.changed() => std::future::pending().await,
                    }
                });
            }
        });
        Self { user: User { kubeconfig, ..user.clone() }, silences, server }
    }

    /// The connections that are open stay so, and deliver nothing. New ones work.
    pub fn fall_silent(&self) {
        self.silences.send_replace(());
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// Each piece arrives `delay` after it was sent, however many are on their way.
async fn carry(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: Duration) -> std::io::Result<()> {
    to.as_ref().set_nodelay(true)?;
    let (sent, mut on_the_way) = mpsc::unbounded_channel();
    let read = async move {
        loop {
            let mut piece = Vec::with_capacity(16 << 10);
            if from.read_buf(&mut piece).await? == 0 || sent.send((Instant::now() + delay, piece)).is_err() {
                return Ok(());
            }
        }
    };
    let write = async {
        while let Some((due, piece)) = on_the_way.recv().await {
            tokio::time::sleep_until(due).await;
            to.write_all(&piece).await?;
        }
        to.shutdown().await
    };
    futures::future::try_join(read, write).await.map(drop)
}
