//! The API server itself, as the commands read it.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::cluster::{Client, DefinedKind, Discovery, ListQuery, defined_kinds};
use crate::inspect::{Objects, Reading};
use crate::object::{Detail, Key, Kind, Version, parse_content};

pub struct Server {
    client: Client,
    discovery: Discovery,
    defined_kinds: OnceCell<Arc<[DefinedKind]>>,
}

impl Server {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), discovery: Discovery::default(), defined_kinds: OnceCell::new() }
    }
}

impl Objects for Server {
    fn defined_kinds(&self) -> Reading<'_, Arc<[DefinedKind]>> {
        let fetch = || async { defined_kinds(&self.client).await.map(Arc::from) };
        Box::pin(async move { self.defined_kinds.get_or_try_init(fetch).await.cloned() })
    }

    fn kind<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Reading<'a, Arc<Kind>> {
        Box::pin(self.discovery.kind(&self.client, api_version, kind))
    }

    fn get<'a>(&'a self, kind: &'a Arc<Kind>, key: &'a Key) -> Reading<'a, Value> {
        Box::pin(async { Ok(parse_content(&self.client.fetch(kind, key, &[]).await?, kind)) })
    }

    fn list<'a>(
        &'a self,
        kind: &'a Arc<Kind>,
        namespace: Option<&'a str>,
        selector: Option<&'a str>,
    ) -> Reading<'a, Vec<Value>> {
        Box::pin(async move {
            let query = ListQuery::all(kind.clone(), Detail::Content).within(namespace).labelled(selector);
            let mut objects = Vec::new();
            let parse = |json: &str| parse_content(json, kind);
            self.client.list(&query, Version::ANY, |page| objects.extend(page.items().map(parse))).await?;
            Ok(objects)
        })
    }
}
