//! The write decision. It is a value, so that the operator, its metrics and `platen diff` share it.

use serde_json::Value;

use super::ownership::{Ownership, ownership};
use super::{LastApplied, Rendered};
use crate::object::{Detail, FieldSet, Kind, Live, changed_paths, meta};

/// What to do about one stamped object.
#[derive(Debug, PartialEq)]
pub enum Step {
    Create,
    Apply(Cause),
    /// Someone else changed it, or nothing is remembered: ask the server whether a write would matter.
    DryRun,
    Keep,
    Refuse(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Rendered,
    Unclaimed,
    Differs,
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::Rendered => "what is rendered changed",
            Self::Unclaimed => "it lacked its owner's reference or labels",
            Self::Differs => "the live object differed from what is rendered",
        }
    }
}

pub fn next_step(rendered: &Rendered, live: Option<&Live>, last: Option<&LastApplied>) -> Step {
    let Some(live) = live else { return Step::Create };
    match (ownership(rendered, &live.value), last) {
        (Ownership::Theirs(holder), _) => Step::Refuse(holder),
        // It is made again once it has gone.
        _ if meta::is_deleting(&live.value) => Step::Keep,
        (Ownership::Unclaimed, _) => Step::Apply(Cause::Unclaimed),
        (_, Some(last)) if last.rendered != rendered.digest => Step::Apply(Cause::Rendered),
        (_, Some(last)) if last.describes(rendered, live) => Step::Keep,
        _ => Step::DryRun,
    }
}

/// The server's answer to a dry-run apply.
pub struct Preview {
    pub result: Live,
    entries: Value,
}

impl Preview {
    pub fn new(reply: Value, kind: &Kind) -> Self {
        Self { entries: reply["metadata"]["managedFields"].clone(), result: Live::new(reply, kind, Detail::Stamped) }
    }

    /// The fields that Platen would own.
    pub fn ours(&self) -> FieldSet<'_> {
        FieldSet::ours(meta::items(&self.entries)).unwrap_or(FieldSet::EMPTY)
    }

    /// Whether an apply would leave our fields as they are, and ours.
    pub fn is_settled(&self, live: &Live) -> bool {
        live.snapshot.stored.is_some() && live.snapshot.stored == self.result.snapshot.stored
    }

    /// The paths that an apply would change. What a webhook would add of its own accord is no reason to write.
    pub fn differences(&self, rendered: &Rendered, live: &Live) -> Vec<String> {
        if self.is_settled(live) {
            return Vec::new();
        }
        let compared = |object: &Live| rendered.ignored.leave_out(object.value.clone());
        let mut paths = changed_paths(&compared(live), &compared(&self.result));
        // A first apply removes nothing, so only the fields that it sets can matter.
        if live.snapshot.stored.is_none() {
            paths.retain(|path| self.ours().touches(&self.result.value, path));
        }
        paths
    }

    /// Whether the server kept what was rendered at one of these paths, so no webhook can explain it away.
    pub fn confirms_any(&self, rendered: &Rendered, paths: &[String]) -> bool {
        paths.iter().any(|path| rendered.body.pointer(path) == self.result.value.pointer(path))
    }

    /// Drops the paths at which two dry runs disagree with each other: a webhook's nonce or timestamp.
    pub fn drop_volatile(&self, again: &Self, paths: &mut Vec<String>) {
        let volatile = changed_paths(&self.result.value, &again.result.value);
        let is_within = |path: &str, root: &str| {
            path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        paths.retain(|path| !volatile.iter().any(|root| is_within(path, root)));
    }
}

/// The other managers that hold any of these paths.
pub fn rivals(live: &Live, paths: &[String]) -> Vec<String> {
    let holds_any = |entry: &&Value| paths.iter().any(|path| FieldSet::of(entry).touches(&live.value, path));
    let holders = FieldSet::entries(&live.value).iter().filter(holds_any);
    let mut names: Vec<String> = holders.map(|entry| meta::text(&entry["manager"]).into()).collect();
    names.sort();
    names.dedup();
    names
}

/// Who changed what, such as `manager [hpa] changed [/spec/replicas]`. It has no values.
pub fn describe_drift(live: &Live, paths: &[String]) -> String {
    const LISTED: usize = 8;
    let more = if paths.len() > LISTED { format!(" and {} more", paths.len() - LISTED) } else { String::new() };
    let fields = format!("[{}]{more}", paths[..paths.len().min(LISTED)].join(", "));
    match rivals(live, paths) {
        // Removing a field leaves no trace of who did it.
        managers if managers.is_empty() => format!("another manager changed or removed {fields}"),
        managers => format!("manager [{}] changed {fields}", managers.join(", ")),
    }
}
