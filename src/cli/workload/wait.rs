//! Follows a Workload's resources to Ready, or to the cause of its failure.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::read;
use crate::api::{ApiError, ConditionStatus};
use crate::cli::output::{print, printable};
use crate::cli::target::Target;
use crate::cli::tree::mark;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::inspect::state::{awaits_its_turn, blocker, is_behind, readiness};
use crate::language::as_text;

const POLL: Duration = Duration::from_millis(500);
/// A failure has to last this long, and so does Ready where no generation shows that the edit has been seen.
const SETTLING: Duration = Duration::from_secs(3);

pub async fn until_ready(
    client: &Client,
    target @ Target { id, .. }: &Target,
    timeout: Duration,
    is_unannounced: bool,
) -> Result<bool> {
    let began = Instant::now();
    let mut said = HashMap::new();
    let mut last_good = Instant::now();
    loop {
        let is_late = began.elapsed() >= timeout;
        let owner = match read(client, target).await {
            Err(error) if !is_late && error.downcast_ref().is_some_and(ApiError::is_outage) => {
                tokio::time::sleep(POLL).await;
                continue;
            }
            owner => owner?,
        };
        print(&news(&owner, &mut said))?;
        let blocked = |how: &str| printable(&format!("{id} {how}: {}\n", blocker(&owner).unwrap_or_default()));
        match readiness(&owner) {
            ConditionStatus::True if !is_unannounced || is_late || began.elapsed() >= SETTLING => {
                let outputs =
                    owner.status.outputs.iter().map(|(name, value)| format!("  {name}: {}\n", as_text(value)));
                return print(&printable(&format!("{id} is Ready.\n{}", outputs.collect::<String>()))).map(|()| true);
            }
            ConditionStatus::False if is_late || last_good.elapsed() >= SETTLING => {
                return print(&blocked("has failed")).map(|()| false);
            }
            ConditionStatus::False => {}
            _ if is_late => return print(&blocked("is not Ready in time")).map(|()| false),
            _ => last_good = Instant::now(),
        }
        tokio::time::sleep(POLL).await;
    }
}

/// A line for each resource whose state is not what was last said of it.
fn news(owner: &Owner, said: &mut HashMap<String, String>) -> String {
    let resources = owner.status.resources.iter().filter(|it| !is_behind(owner) && !awaits_its_turn(it, &owner.status));
    let lines = resources.filter_map(|resource| {
        let ready = resource.conditions.ready()?;
        let line = format!(
            "{} {}\n",
            mark(ready.status),
            printable(format!("{}: {}", resource.name, ready.message).trim_end_matches(": "))
        );
        (said.insert(resource.name.clone(), line.clone()).as_ref() != Some(&line)).then_some(line)
    });
    lines.collect()
}
