//! Carries TCP to the API server, TLS and all, and can fall silent as a lost route does.

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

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
                    tokio::select! {
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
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
