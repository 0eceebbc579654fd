//! The write decision. It is a value, so that the operator, its metrics and `platen diff` share it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::layout::{Holder, Layout};
use super::ownership::{Ownership, ownership};
use super::writer::Write;
use super::{LastApplied, Passwords, Rendered};
use crate::api::FIELD_MANAGER;
use crate::engine::{ActionResult, WriteCause};
use crate::object::{FieldSet, LiveObject, Manager, Role, changed_paths, managers, meta};

/// What to do about one stamped object.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Create,
    Edit(WriteCause),
    /// Another owner decides what the shared object holds: ask the server whether that is what is rendered.
    Follow {
        has_joined: bool,
    },
    /// Someone else changed it, or nothing is remembered: ask the server whether a write would matter.
    DryRun,
    Keep,
    Refuse(String),
}

pub fn decide(rendered: &Rendered, live: Option<&LiveObject>, last: Option<&LastApplied>) -> Decision {
    let Some(live) = live else { return Decision::Create };
    match (ownership(rendered, &live.value), last) {
        (Ownership::Theirs(holder), _) => Decision::Refuse(holder),
        // It is made again once it has gone.
        _ if meta::is_deleting(&live.value) => Decision::Keep,
        (Ownership::Follows { has_joined: true }, Some(last))
            if last.rendered == rendered.digest && last.describes(rendered, live) =>
        {
            Decision::Keep
        }
        (Ownership::Follows { has_joined }, _) => Decision::Follow { has_joined },
        (Ownership::Unclaimed, _) => Decision::Edit(WriteCause::Unclaimed),
        (_, Some(last)) if last.rendered != rendered.digest => Decision::Edit(WriteCause::Rendered),
        _ if !Passwords::of(&live.value, &rendered.body).lacking(&rendered.body).is_empty() => {
            Decision::Edit(WriteCause::Differs)
        }
        (_, Some(last)) if last.describes(rendered, live) => Decision::Keep,
        _ => Decision::DryRun,
    }
}

/// The server's answer to a dry run.
pub struct DryRunResult {
    pub result: LiveObject,
    /// Whether it left out fields that the kind does not have.
    pub drops_fields: bool,
    /// The `managedFields` that an apply would leave. A replacement's say nothing of what was rendered.
    applied: Option<Value>,
}

impl DryRunResult {
    pub fn new(reply: ActionResult, write: Write) -> Self {
        let managed_fields = || {
            let mut reply: Value = serde_json::from_str(&reply.json).unwrap_or_default();
            meta::take(&mut reply, "managedFields").unwrap_or_default()
        };
        let applied = matches!(write, Write::Apply).then(managed_fields);
        Self { applied, drops_fields: !reply.unknown_fields.is_empty(), result: reply.object }
    }

    /// Whether an apply would leave our fields as they are, and ours.
    pub fn is_settled(&self, live: &LiveObject) -> bool {
        self.applied.is_some() && live.snapshot.stored.is_some() && live.snapshot.stored == self.result.snapshot.stored
    }

    /// The paths that the write would change. What a webhook would add of its own accord is no reason to write.
    pub fn differences(&self, rendered: &Rendered, live: &LiveObject) -> Vec<String> {
        if self.is_settled(live) {
            return Vec::new();
        }
        let compared = |object: &LiveObject| rendered.ignored.leave_out(object.value.clone());
        let mut paths = changed_paths(&compared(live), &compared(&self.result));
        // A first apply removes nothing, so only the fields that it sets can matter.
        if let Some(entries) = &self.applied
            && live.snapshot.stored.is_none()
        {
            let ours = FieldSet::ours(meta::items(entries)).unwrap_or(FieldSet::EMPTY);
            paths.retain(|path| ours.touches(&self.result.value, path));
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
fn rivals<'a>(live: &LiveObject, managers: &[Manager<'a>], paths: &[String]) -> BTreeSet<&'a str> {
    let holds_any = |manager: &&Manager| paths.iter().any(|path| manager.fields.touches(&live.value, path));
    managers
        .iter()
        .filter(|manager| manager.role == Role::Other)
        .filter(holds_any)
        .map(|manager| manager.name)
        .collect()
}

/// With nothing remembered, a difference is drift only if another manager made it.
pub fn is_all_drift(live: &LiveObject, paths: &[String]) -> bool {
    let entries = live.snapshot.managed_fields();
    let managers = managers(&entries);
    managers.iter().any(|manager| manager.name == FIELD_MANAGER)
        && paths.chunks(1).all(|path| !rivals(live, &managers, path).is_empty())
}

/// Who changed what, such as `manager [hpa] changed [/spec/replicas]`. It has no values.
pub fn describe_drift(rendered: &Rendered, live: &LiveObject, paths: &[String]) -> String {
    let shown = listed(&rendered.shown_paths(&live.value, paths));
    let entries = live.snapshot.managed_fields();
    match Vec::from_iter(rivals(live, &managers(&entries), paths)) {
        // Removing a field leaves no trace of who did it.
        managers if managers.is_empty() => format!("another manager changed or removed {shown}"),
        managers => format!("manager [{}] changed {shown}", managers.join(", ")),
    }
}

/// Who added what within the rendered items of lists, such as a `command` to a container. It stays, since it
/// may be a controller's, but the template's author would not expect it there.
pub fn describe_additions(rendered: &Rendered, live: &LiveObject) -> Option<String> {
    let is_by_hand = |manager: &str, applies: bool| !applies || manager.starts_with("kubectl");
    if !may_have_additions(live) {
        return None;
    }
    let mut names = BTreeSet::new();
    let mut paths = Vec::new();
    for extra in Layout::new(rendered.over(&live.value), live, None).extras {
        if let Holder::Other { manager, applies } = extra.holder
            && is_by_hand(&manager, applies)
            && extra.place.is_within_an_item()
        {
            names.insert(manager);
            paths.push(extra.pointer);
        }
    }
    let paths = rendered.shown_paths(&live.value, &paths);
    (!paths.is_empty()).then(|| format!("manager [{}] added {}", Vec::from_iter(names).join(", "), listed(&paths)))
}

pub fn may_have_additions(live: &LiveObject) -> bool {
    let holds_items = |manager: &Manager| manager.role == Role::Other && manager.fields.has_items();
    managers(&live.snapshot.managed_fields()).iter().any(holds_items)
}

fn listed(paths: &[String]) -> String {
    const LISTED: usize = 8;
    let more = if paths.len() > LISTED { format!(" and {} more", paths.len() - LISTED) } else { String::new() };
    format!("[{}]{more}", paths[..paths.len().min(LISTED)].join(", "))
}
