//! Follows a Workload's resources to Ready, or to the cause of its failure.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::pods::PodFinder;
use super::{read, trouble};
use crate::api::{ApiError, ConditionStatus, duration};
use crate::cli::output::{print, printable};
use crate::cli::target::Target;
use crate::cli::tree::mark;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::inspect::state::{awaits_its_turn, blocker, is_behind, readiness};
use crate::language::as_text;

pub const POLL: Duration = Duration::from_millis(500);
const POD_POLL: Duration = Duration::from_secs(3);
/// A failure has to last this long.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Patience {
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::parse)]
    pub timeout: Duration,
}

#[derive(clap::Args)]
pub struct WaitArgs {
    /// Follow its resources, and exit with 0 once it is Ready, or with 1 if it fails or time runs out
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub patience: Patience,
}

impl WaitArgs {
    pub async fn if_asked(&self, client: &Client, target: &Target) -> Result<bool> {
        if self.wait { until_ready(client, target, self.patience.timeout).await } else { Ok(true) }
    }
}

pub async fn until_ready(client: &Client, target @ Target { id, .. }: &Target, timeout: Duration) -> Result<bool> {
    let began = Instant::now();
    let mut said = HashMap::new();
    let mut last_good = began;
    let mut pods = PodNews { finder: PodFinder::new(client), said: HashSet::new(), last_look: began };
    let (owner, ending) = loop {
        let is_late = began.elapsed() >= timeout;
        let owner = match read(client, target).await {
            Err(error) if !is_late && error.downcast_ref().is_some_and(ApiError::is_outage) => {
                tokio::time::sleep(POLL).await;
                continue;
            }
            owner => owner?,
        };
        print(&news(&owner, &mut said))?;
        // A paused owner's status says nothing of its edits, even before the operator has seen the pause.
        match if owner.is_paused() { ConditionStatus::Unknown } else { readiness(&owner) } {
            ConditionStatus::True => {
                let outputs =
                    owner.status.outputs.iter().map(|(name, value)| format!("  {name}: {}\n", as_text(value)));
                return print(&printable(&format!("{id} is Ready.\n{}", outputs.collect::<String>()))).map(|()| true);
            }
            ConditionStatus::False if is_late || last_good.elapsed() >= SETTLING => break (owner, "has failed"),
            ConditionStatus::False => {}
            ConditionStatus::Unknown if is_late => break (owner, "is not Ready in time"),
            ConditionStatus::Unknown => last_good = Instant::now(),
        }
        if pods.last_look.elapsed() >= POD_POLL {
            pods.tell(&owner).await?;
        }
        tokio::time::sleep(POLL).await;
    };
    let found = pods.tell(&owner).await?;
    let warnings = trouble::warnings(client, &owner, &found, &pods.finder).await;
    if !warnings.is_empty() {
        print(&(warnings + "\n"))?;
    }
    print(&printable(&format!("{id} {ending}: {}\n", blocker(&owner).unwrap_or("it is paused".into())))).map(|()| false)
}

struct PodNews {
    finder: PodFinder,
    said: HashSet<String>,
    last_look: Instant,
}

impl PodNews {
    /// Prints each trouble once, and returns the Pods.
    async fn tell(&mut self, owner: &Owner) -> Result<Vec<serde_json::Value>> {
        let pods = self.finder.pods_of(owner).await.unwrap_or_default();
        for line in trouble::of_pods(owner, &pods).into_iter().filter(|line| self.said.insert(line.clone())) {
            print(&format!("{} {}\n", mark(ConditionStatus::False), printable(&line)))?;
        }
        self.last_look = Instant::now();
        Ok(pods)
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
