//! HTTPS on loopback, with the control plane's own certificate.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::ControlPlane;

pub struct Tls(TcpListener, TlsAcceptor);

impl Tls {
    pub async fn bind(plane: &ControlPlane) -> Self {
        let certificate = CertificateDer::from_pem_file(plane.folder().join("tls.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(plane.folder().join("tls.key")).unwrap();
        #[expect(deprecated, reason = "ring is the provider that kube brings")]
        let config = ServerConfig::builder_with_provider(tokio_rustls::rustls::crypto::ring::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(config).into())
    }
}

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
