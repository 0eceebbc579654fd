//! "Nothing was written" means something only once the operator has heard of everything and has no work left.

use crate::scene::*;

/// A retry, or the look at a status that someone else wrote, comes sooner than this.
const IMMINENT_SECONDS: f64 = 1.2;

/// An operator's process and its metrics port.
#[derive(Clone, Copy)]
pub struct Probe {
    pub id: u32,
    pub port: u16,
}

impl Probe {
    pub fn is_running(self) -> bool {
        let state =
            std::process::Command::new("ps").args(["-o", "stat=", "-p", &self.id.to_string()]).output().unwrap();
        // Stopped, or a zombie.
        state.status.success()
            && !state.stdout.trim_ascii().starts_with(b"T")
            && !state.stdout.trim_ascii().starts_with(b"Z")
    }

    /// Fails unless its informers have all that the server has, and it was idle both before and after.
    pub fn has_caught_up(self, api: &Api, lagging: Option<&str>) -> Result<(), String> {
        let informers = self.idle()?;
        informers
            .iter()
            .filter(|it| it["resource"].as_str() != lagging)
            .try_for_each(|informer| is_current(informer, api))?;
        // Other tests' templates keep coming.
        let own = |all: Vec<Value>| {
            Vec::from_iter(
                all.into_iter()
                    .filter(|it| !text(&it["resource"]).starts_with("cluster") && it["resource"] != "namespaces")
                    .map(|it| it.to_string()),
            )
        };
        let (mut before, mut after) = (own(informers), own(self.idle()?));
        before.sort();
        after.sort();
        if before == after { Ok(()) } else { Err("it heard of more meanwhile".into()) }
    }

    /// Fails unless its informer of this resource has all that the server has. It may be at work.
    pub fn has_heard_of(self, api: &Api, resource: &str) -> Result<(), String> {
        let progress: Value = serde_json::from_str(&fetch(self.port, "/statusz")?).unwrap();
        let informer = progress["informers"].as_array().unwrap().iter().find(|it| it["resource"] == resource);
        is_current(informer.ok_or("it has no such informer")?, api)
    }

    fn idle(self) -> Result<Vec<Value>, String> {
        let mut progress: Value = serde_json::from_str(&fetch(self.port, "/statusz")?).unwrap();
        let informers = progress["informers"].take();
        let is_calm = progress["work"] == 0
            && progress["secondsUntilMoreWork"].as_f64().is_none_or(|seconds| seconds > IMMINENT_SECONDS);
        if progress["ready"] == true && (is_calm || progress["leading"] == false) {
            return Ok(informers.as_array().unwrap().clone());
        }
        Err(format!("it never came to rest: {progress}"))
    }
}

fn is_current(informer: &Value, api: &Api) -> Result<(), String> {
    if informer["state"] == "failed" {
        return Ok(());
    }
    let [api_version, resource, selector] =
        ["apiVersion", "resource", "labelSelector"].map(|field| text(&informer[field]));
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope = informer["namespace"].as_str().map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    let list = api.call("GET", &format!("/{root}/{api_version}{scope}/{resource}?labelSelector={selector}"), None);
    // Its CRD may have gone.
    let list = list.unwrap_or(json!({ "items": [] }));
    // One that is too deep for this test's parser comes as text.
    let Some(items) = list["items"].as_array() else { return Ok(()) };
    let version = |holder: &Value| text(&holder["resourceVersion"]).parse::<u64>().unwrap();
    let has_every_write = items.iter().all(|item| version(&item["metadata"]) <= version(informer));
    let has_every_deletion = informer["objects"].as_u64().is_none_or(|held| held == items.len() as u64);
    if has_every_write && has_every_deletion { Ok(()) } else { Err(format!("an informer is behind: {informer}")) }
}
