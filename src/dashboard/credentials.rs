//! Whose request it is.
//!
//! There are no cookies. A browser would send one for any site's request, and to every other port
//! of localhost too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::response::Response;
use base64::prelude::*;
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};

use super::Dashboard;
use super::reply::{json, refusal};
use crate::api::ApiError;
use crate::cluster::Client;
use crate::object::Digest;

const LINK_LASTS: Duration = Duration::from_secs(600);

/// The person who ran `--open`. A one-time code buys a session secret, which stands for their kubeconfig.
pub struct LocalUser {
    client: Client,
    code: String,
    session: String,
    made: Instant,
    is_redeemed: AtomicBool,
}

impl LocalUser {
    pub fn new(client: Client) -> Result<Self, std::io::Error> {
        let random = || {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes)
                .map(|()| BASE64_URL_SAFE_NO_PAD.encode(bytes))
                .map_err(|error| std::io::Error::other(error.to_string()))
        };
        Ok(Self { client, code: random()?, session: random()?, made: Instant::now(), is_redeemed: false.into() })
    }

    pub fn code(&self) -> &str {
        &self.code
    }
}

/// Compares by digest, so that the time it takes says nothing of how much was right.
fn is_same(given: &str, secret: &str) -> bool {
    Digest::of(&given) == Digest::of(&secret)
}

fn bearer_token(headers: &HeaderMap) -> Result<&str, ApiError> {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token
        .filter(|token| !token.is_empty())
        .ok_or_else(|| refusal(StatusCode::UNAUTHORIZED, "send a bearer token in the Authorization header"))
}

impl Dashboard {
    /// A client with the user's rights, and their cluster context.
    pub(super) async fn identify(&self, headers: &HeaderMap) -> Result<(Client, Arc<str>), ApiError> {
        let token = bearer_token(headers)?;
        if let Some(local) = self.local.as_ref().filter(|local| is_same(token, &local.session)) {
            return Ok((local.client.clone(), "kubeconfig".into()));
        }
        let context = match &self.exchange {
            Some(exchange) => format!("context {}", exchange.context(token).await?).into(),
            None => "kubeconfig".into(),
        };
        Ok((self.anonymous.bearing(token)?, context))
    }
}

/// Trades the link's code, sent as a bearer token, for the session secret.
pub async fn redeem(State(dashboard): State<Arc<Dashboard>>, headers: HeaderMap) -> Result<Response, ApiError> {
    let code = bearer_token(&headers)?;
    match dashboard.local.as_ref().filter(|local| is_same(code, &local.code) && local.made.elapsed() < LINK_LASTS) {
        Some(local) if !local.is_redeemed.swap(true, SeqCst) => {
            Ok(json(serde_json::json!({ "session": local.session }).to_string()))
        }
        _ => Err(refusal(
            StatusCode::UNAUTHORIZED,
            "this link has been used or has expired: run platen dashboard --open again",
        )),
    }
}
