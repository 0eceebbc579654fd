//! Requests as the API server itself counts them.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use serde_json::Value;

use crate::{ControlPlane, User};

/// A position in the audit log.
#[derive(Clone, Copy, Debug)]
pub struct Mark(u64);

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    /// The resource with its subresource, as in `workloads/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    /// The impersonated user, or else the one who sent it.
    pub acting_as: String,
    pub code: u64,
}

impl Request {
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=")
    }

    /// Whether it fills an informer or holds a lease.
    pub fn is_upkeep(&self) -> bool {
        matches!(&*self.verb, "list" | "watch") || self.resource == "leases"
    }

    pub fn is_write(&self) -> bool {
        !(self.is_upkeep() || self.verb == "get" || self.is_dry_run())
    }
}

/// The audit log's text as it grows.
pub struct Tail {
    log: std::fs::File,
    unfinished: String,
}

impl Tail {
    pub fn new_lines(&mut self) -> String {
        self.log.read_to_string(&mut self.unfinished).unwrap();
        let rest = self.unfinished.split_off(self.unfinished.rfind('\n').map_or(0, |end| end + 1));
        std::mem::replace(&mut self.unfinished, rest)
    }
}

impl ControlPlane {
    pub fn tail(&self, since: Mark) -> Tail {
        let mut log = std::fs::File::open(self.folder().join("audit.log")).unwrap();
        log.seek(SeekFrom::Start(since.0)).unwrap();
        Tail { log, unfinished: String::new() }
    }

    pub fn mark(&self) -> Mark {
        Mark(std::fs::metadata(self.folder().join("audit.log")).map_or(0, |file| file.len()))
    }

    /// A user's requests, once they have made none for some seconds. It is for benchmarks: a test asks `/statusz`.
    pub fn requests_until_quiet(&self, user: &User, since: Mark) -> Vec<Request> {
        loop {
            let quiet = self.mark();
            std::thread::sleep(std::time::Duration::from_secs(5));
            if self.requests(user, quiet).is_empty() {
                return self.requests(user, since);
            }
        }
    }

    /// A user's requests for resources. A watch counts when it starts.
    pub fn requests(&self, user: &User, since: Mark) -> Vec<Request> {
        let Ok(mut log) = std::fs::File::open(self.folder().join("audit.log")) else { return Vec::new() };
        log.seek(SeekFrom::Start(since.0)).unwrap();
        let needle = format!("\"user\":{{\"username\":\"{}\"", user.name);
        let lines = BufReader::new(log).lines().map_while(Result::ok).filter(|line| line.contains(&needle));
        lines.filter_map(|line| parse(&serde_json::from_str(&line).ok()?)).collect()
    }
}

fn parse(entry: &Value) -> Option<Request> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let counted_stage = if entry["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" };
    let object = entry.get("objectRef").filter(|_| entry["stage"] == counted_stage)?;
    Some(Request {
        verb: text(&entry["verb"]),
        resource: format!("{}/{}", text(&object["resource"]), text(&object["subresource"]))
            .trim_end_matches('/')
            .into(),
        namespace: text(&object["namespace"]),
        name: text(&object["name"]),
        uri: text(&entry["requestURI"]),
        acting_as: text(&entry.get("impersonatedUser").unwrap_or(&entry["user"])["username"]),
        code: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
    })
}
