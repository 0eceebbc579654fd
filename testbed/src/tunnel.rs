//! A forward proxy that speaks HTTP's CONNECT and SOCKS5. Whatever it is asked for, it leads to the control plane.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{ControlPlane, RUNTIME};

pub struct Tunnel {
    pub address: String,
    /// The head of each request.
    pub requests: Arc<Mutex<Vec<String>>>,
    server: tokio::task::JoinHandle<()>,
}

impl Tunnel {
    pub fn start(plane: &ControlPlane) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, target) = (listener.local_addr().unwrap().to_string(), plane.url.replace("https://", ""));
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        let server = RUNTIME.spawn(async move {
            loop {
                let ((mut client, _), seen, target) = (listener.accept().await.unwrap(), seen.clone(), target.clone());
                tokio::spawn(async move {
                    let head = greet(&mut client).await?;
                    seen.lock().push(head);
                    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
                });
            }
        });
        Self { address, requests, server }
    }
}

async fn greet(client: &mut TcpStream) -> std::io::Result<String> {
    let mut head = vec![client.read_u8().await?];
    if head == [5] {
        // Each of the client's two messages comes in one piece.
        for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            client.read_buf(&mut Vec::with_capacity(512)).await?;
            client.write_all(reply).await?;
        }
        return Ok("SOCKS5".into());
    }
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(String::from_utf8_lossy(&head).into())
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.server.abort();
    }
}
