//! Refreshes the token of a kubeconfig's `oidc` provider. An issuer may honour a refresh token only once, so the new
//! tokens are written back to the kubeconfig, as kubectl does. kube's own refresh would lock kubectl out.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tower::BoxError;
use tracing::warn;

use super::credentials::data_or_file;
use crate::object::meta;

pub const PROVIDER: &str = "oidc";
/// Platen adds this to the provider's settings, in memory: the file that they were read from.
pub const SOURCE_FILE: &str = "source-file";
const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
const MAX_REPLY_BYTES: usize = 1 << 20;

type Settings = HashMap<String, String>;

#[derive(Debug, thiserror::Error)]
#[error("cannot refresh the OIDC token, so sign in again: {0}")]
pub struct OidcError(BoxError);

/// The token, and when it expires. One that is missing or unreadable has expired.
pub fn id_token(user: &AuthInfo) -> Option<(String, Timestamp)> {
    let provider = user.auth_provider.as_ref().filter(|provider| provider.name == PROVIDER)?;
    let token = provider.config.get(ID_TOKEN).cloned().unwrap_or_default();
    let expiry = || {
        let claims = data_encoding::BASE64URL_NOPAD.decode(token.split('.').nth(1)?.as_bytes()).ok()?;
        Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
    };
    let expires = expiry().unwrap_or(Timestamp::UNIX_EPOCH);
    Some((token, expires))
}

/// It does nothing for a user who has no such provider.
pub async fn refresh(user: &mut AuthInfo) -> Result<(), OidcError> {
    let Some(provider) = user.auth_provider.as_mut().filter(|provider| provider.name == PROVIDER) else {
        return Ok(());
    };
    let reply = ask_the_issuer(&provider.config).await.map_err(OidcError)?;
    let mut replacements = Vec::new();
    for (setting, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
        if let Some(new) = reply[field].as_str() {
            replacements.extend(provider.config.insert(setting.into(), new.into()).map(|old| (old, new)));
        }
    }
    if let Some(Err(error)) = provider.config.get(SOURCE_FILE).map(|file| replace_in(file.as_ref(), &replacements)) {
        warn!(%error, "the new OIDC tokens could not be saved in the kubeconfig");
    }
    Ok(())
}

async fn ask_the_issuer(settings: &Settings) -> Result<Value, BoxError> {
    let setting = |name: &str| settings.get(name).ok_or(format!("the provider has no {name}"));
    let issuer = setting("idp-issuer-url")?.trim_end_matches('/');
    let mut config = kube::Config::new(issuer.parse::<Uri>()?);
    let data = settings.get("idp-certificate-authority-data").map(String::as_str);
    if let Some(pem) =
        data_or_file("idp-certificate-authority-data", data, &settings.get("idp-certificate-authority").cloned())?
    {
        config.root_cert = Some(CertificateDer::pem_slice_iter(&pem).flatten().map(|it| it.to_vec()).collect());
    }
    let client = legacy::Client::builder(TokioExecutor::new()).build(config.rustls_https_connector()?);
    let send = async |request: Request<Full<Bytes>>| -> Result<Value, BoxError> {
        let (head, body) = client.request(request).await?.into_parts();
        if !head.status.is_success() {
            return Err(format!("{issuer} has answered {}", head.status).into());
        }
        Ok(serde_json::from_slice(&Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes())?)
    };

    let discovery =
        send(Request::get(format!("{issuer}/.well-known/openid-configuration")).body(Full::default())?).await?;
    let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let client_id = encode(setting("client-id")?);
    let mut form = format!("grant_type=refresh_token&refresh_token={}", encode(setting(REFRESH_TOKEN)?));
    let mut request = Request::post(meta::text(&discovery["token_endpoint"]));
    // RFC 6749 has every issuer take a secret in the header. A public client names itself in the form.
    match settings.get("client-secret").filter(|secret| !secret.is_empty()) {
        Some(secret) => {
            let pair = data_encoding::BASE64.encode(format!("{client_id}:{}", encode(secret)).as_bytes());
            request = request.header(http::header::AUTHORIZATION, format!("Basic {pair}"));
        }
        None => form += &format!("&client_id={client_id}"),
    }
    let reply = send(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.into())?).await?;
    if reply["id_token"].is_string() { Ok(reply) } else { Err(format!("{issuer} has given no id_token").into()) }
}

/// Replaces each token where it stands, which keeps the file's comments and order.
fn replace_in(file: &Path, replacements: &[(String, &str)]) -> std::io::Result<()> {
    let file = file.canonicalize()?;
    let mut text = std::fs::read_to_string(&file)?;
    for (old, new) in replacements.iter().filter(|(old, _)| !old.is_empty()) {
        text = text.replace(old, new);
    }
    let mut next = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    next.write_all(text.as_bytes())?;
    next.as_file().set_permissions(file.metadata()?.permissions())?;
    next.persist(&file).map(drop).map_err(|failed| failed.error)
}
