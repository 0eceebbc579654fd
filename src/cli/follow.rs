//! `--watch`: shows a view of some owners again whenever it changes.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::output::print;
use crate::cluster::cache::{CacheReader, StoreEvent};
use crate::cluster::{Client, ListQuery};
use crate::object::{Detail, Kind, Version};

/// A view may take a list of thousands of owners, so a burst of changes is shown at once.
const PAUSE: Duration = Duration::from_millis(250);

/// The user has to be allowed to watch the first kind. The others are followed as far as they can be.
pub async fn follow(
    client: &Client,
    kinds: Vec<Arc<Kind>>,
    namespace: Option<&str>,
    show: impl AsyncFn() -> Result<String>,
) -> Result<()> {
    let changed = Arc::new(tokio::sync::Notify::new());
    let mut informers = Vec::new();
    for (index, kind) in kinds.into_iter().enumerate() {
        let reader =
            CacheReader::Direct(Box::new(client.clone()), ListQuery::all(kind, Detail::Metadata).within(namespace));
        let changed = changed.clone();
        match reader.watch(Version::ANY, Box::new(move |_: StoreEvent| changed.notify_one())).await {
            Err(error) if index == 0 => return Err(error).context("cannot follow it"),
            other => informers.extend(other),
        }
    }
    let mut shown = String::new();
    loop {
        let text = show().await?;
        if text != shown {
            if std::io::stdout().is_terminal() {
                print("\x1b[H\x1b[2J")?;
            } else if !shown.is_empty() {
                print("---\n")?;
            }
            print(&text)?;
            shown = text;
        }
        tokio::time::sleep(PAUSE).await;
        changed.notified().await;
    }
}
