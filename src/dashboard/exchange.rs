//! Finds a token's cluster context, where one address is a proxy for several clusters.

use std::sync::Arc;
use std::time::Duration;

use http::uri::PathAndQuery;
use http::{StatusCode, Uri};

use super::reply::refusal;
use crate::api::ApiError;
use crate::cluster::{Client, SetupError};
use crate::object::Digest;

const TIMEOUT: Duration = Duration::from_secs(10);
const TOKENS: u64 = 10_000;
const MAX_ID: usize = 1024;

pub struct Exchange {
    client: Client,
    path: PathAndQuery,
    /// The key is the digest of the token, which is not kept.
    contexts: moka::future::Cache<Digest, Arc<str>>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadEndpoint {
    #[error("expected an address that starts with http:// or https://")]
    NotAbsolute,
    #[error(transparent)]
    Client(#[from] SetupError),
}

impl Exchange {
    pub fn new(url: Uri, ttl: Duration) -> Result<Self, BadEndpoint> {
        let mut parts = url.into_parts();
        let path =
            parts.path_and_query.replace(PathAndQuery::from_static("/")).unwrap_or(PathAndQuery::from_static("/"));
        let origin = Uri::from_parts(parts).ok().filter(|origin| matches!(origin.scheme_str(), Some("http" | "https")));
        let client = Client::new(kube::Config::new(origin.ok_or(BadEndpoint::NotAbsolute)?), TIMEOUT)?;
        Ok(Self {
            client,
            path,
            contexts: moka::future::Cache::builder().max_capacity(TOKENS).time_to_live(ttl).build(),
        })
    }

    pub async fn context(&self, token: &str) -> Result<Arc<str>, ApiError> {
        // What the endpoint says is never passed on: it might quote the token.
        let ask = async {
            match self.client.bearing(token)?.get_text(&self.path).await {
                Ok(id) if (1..=MAX_ID).contains(&id.trim().len()) => Ok(id.trim().into()),
                Err(error) if matches!(error.code(), Some(401 | 403)) => {
                    Err(refusal(StatusCode::UNAUTHORIZED, "the token exchange refused this token"))
                }
                _ => Err(refusal(
                    StatusCode::BAD_GATEWAY,
                    "the token exchange failed, so it is not known which cluster is meant",
                )),
            }
        };
        self.contexts.try_get_with(Digest::of(&token), ask).await.map_err(Arc::unwrap_or_clone)
    }
}
