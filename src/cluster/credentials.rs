//! The token or the certificate that a kubeconfig's user has now. kube would run a plugin twice, send the newline of a
//! token file, and refuse a certificate of X.509 version 1.

use std::process::{Command, Stdio};
use std::sync::Arc;

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use super::oidc::{self, OidcError};

/// The kubelet replaces a Pod's token minutes before it expires.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

/// No message quotes a credential, or what a plugin has printed.
#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("cannot read [{0}]: {1}")]
    File(String, std::io::Error),
    #[error("the user's {0} is malformed")]
    Malformed(&'static str),
    #[error("the user has a client certificate or a key, and needs both")]
    HalfAnIdentity,
    #[error("the credential plugin [{0}] {1}")]
    Plugin(String, String),
    #[error(transparent)]
    Oidc(#[from] OidcError),
}

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

/// Both are in PEM.
#[derive(Clone, PartialEq)]
pub struct ClientCertificate {
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Credentials {
    /// It blocks while a plugin runs. As in kubectl, a plugin is asked only where there is nothing else.
    pub fn of(user: &AuthInfo) -> Result<Self, CredentialError> {
        let certificate = ClientCertificate::of(user)?;
        let (token, expires) = match (&user.token_file, user.token.as_ref().map(ExposeSecret::expose_secret)) {
            (Some(path), stored) => match std::fs::read_to_string(path) {
                Err(error) if stored.is_none() => return Err(CredentialError::File(path.clone(), error)),
                read => (read.ok().or(stored.map(Into::into)), Some(Timestamp::now() + TOKEN_FILE_LIFETIME)),
            },
            (None, Some(stored)) => (Some(stored.into()), None),
            (None, None) => oidc::id_token(user).unzip(),
        };
        let authorization = token.as_deref().map(bearer).transpose()?.flatten();
        match &user.exec {
            Some(plugin) if authorization.is_none() && certificate.is_none() => run_plugin(plugin),
            _ => Ok(Self { authorization, certificate, expires }),
        }
    }

    /// What is left for kube to handle: impersonation, a password, and providers other than OIDC.
    pub fn remainder(user: &AuthInfo) -> AuthInfo {
        AuthInfo {
            token: None,
            token_file: None,
            exec: None,
            client_certificate: None,
            client_certificate_data: None,
            client_key: None,
            client_key_data: None,
            auth_provider: user.auth_provider.clone().filter(|provider| provider.name != oidc::PROVIDER),
            ..user.clone()
        }
    }

    /// Whether asking again could give other credentials.
    pub fn may_change(user: &AuthInfo) -> bool {
        let files = [&user.token_file, &user.client_certificate];
        user.exec.is_some() || user.auth_provider.is_some() || files.iter().any(|file| file.is_some())
    }

    pub fn have_expired(&self) -> bool {
        self.expires.is_some_and(|time| time <= Timestamp::now())
    }
}

impl ClientCertificate {
    fn of(user: &AuthInfo) -> Result<Option<Self>, CredentialError> {
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let chain =
            data_or_file("client-certificate-data", user.client_certificate_data.as_deref(), &user.client_certificate)?;
        Self::pair(chain, data_or_file("client-key-data", key_data, &user.client_key)?)
    }

    fn pair(chain: Option<Vec<u8>>, key: Option<Vec<u8>>) -> Result<Option<Self>, CredentialError> {
        match (chain, key) {
            (Some(chain), Some(key)) => Ok(Some(Self { chain, key })),
            (None, None) => Ok(None),
            _ => Err(CredentialError::HalfAnIdentity),
        }
    }

    /// The certificate is passed on unread, since only the server has to understand it.
    pub fn resolver(&self, crypto: &CryptoProvider) -> Result<Arc<SingleCertAndKey>, CredentialError> {
        let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(&self.chain).map(Result::ok).collect();
        let chain = chain.filter(|chain| !chain.is_empty()).ok_or(CredentialError::Malformed("client certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok();
        let key = key.and_then(|key| crypto.key_provider.load_private_key(key).ok());
        Ok(Arc::new(CertifiedKey::new(chain, key.ok_or(CredentialError::Malformed("client key"))?).into()))
    }
}

/// A kubeconfig has each certificate and key either in base64 or in a file.
pub(super) fn data_or_file(
    field: &'static str,
    data: Option<&str>,
    path: &Option<String>,
) -> Result<Option<Vec<u8>>, CredentialError> {
    if let Some(data) = data {
        let decoded = data_encoding::BASE64_MIME.decode(data.as_bytes());
        return decoded.map(Some).map_err(|_| CredentialError::Malformed(field));
    }
    path.as_ref()
        .map(|path| std::fs::read(path).map_err(|error| CredentialError::File(path.clone(), error)))
        .transpose()
}

/// An empty token is none.
fn bearer(token: &str) -> Result<Option<HeaderValue>, CredentialError> {
    let token = token.trim();
    let mut header =
        HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| CredentialError::Malformed("token"))?;
    header.set_sensitive(true);
    Ok((!token.is_empty()).then_some(header))
}

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

fn run_plugin(plugin: &ExecConfig) -> Result<Credentials, CredentialError> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failure = |cause: String| CredentialError::Plugin(program.into(), cause);
    // Standard input may hold the files of `-f -`.
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::IsTerminal::is_terminal(&std::io::stdin());
    let spec = json!({ "interactive": interactive, "cluster": plugin.cluster });
    let request = json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec });
    let variables = plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));

    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    let output = command.output().map_err(|error| {
        failure(format!("cannot be run: {error}. {}", plugin.install_hint.as_deref().unwrap_or("Is it installed?")))
    })?;
    if !output.status.success() {
        return Err(failure(format!("has failed with {}", output.status)));
    }

    let ExecCredential { status } =
        serde_saphyr::from_slice(&output.stdout).map_err(|_| failure("has printed no ExecCredential".into()))?;
    let [chain, key] = [status.client_certificate_data, status.client_key_data].map(|pem| pem.map(String::into_bytes));
    let certificate = ClientCertificate::pair(chain, key)?;
    let authorization = status.token.as_deref().map(bearer).transpose()?.flatten();
    if authorization.is_none() && certificate.is_none() {
        return Err(failure("has given neither a token nor a certificate".into()));
    }
    Ok(Credentials { authorization, certificate, expires: status.expiration_timestamp })
}
