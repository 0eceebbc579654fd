//! What a live object holds beyond what is rendered, and whose that is.
//!
//! An apply removes only what Platen's last apply set. Anything else that an edit should remove, or
//! should leave to the server to fill in afresh, is found here.

use std::collections::{HashMap, VecDeque};

use json_patch::jsonptr::Token;
use serde_json::{Map, Value};

use super::field_path::{FieldPath, Segment};
use crate::object::{LiveObject, Manager, Role, input_fields, is_blank, managers, meta};

/// A part of the live object that is not rendered.
#[derive(Clone, Debug)]
pub struct Extra {
    pub place: FieldPath,
    /// The field's JSON pointer in the live object.
    pub pointer: String,
    pub value: Value,
    pub holder: Holder,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    /// Platen applied it, and so an apply removes it.
    Applied,
    /// It was stamped, but not by an apply alone. If the server filled it in meanwhile, it will again.
    Stamped,
    /// A default, an allocation or a webhook's work.
    Nobody,
    Other {
        manager: String,
        applies: bool,
    },
}

pub struct Layout {
    rendered: Value,
    /// The extras are in the order in which they can be put back: within an item before beside it.
    pub extras: Vec<Extra>,
    /// Fields that were nobody's, and are rendered now.
    claimed: Vec<FieldPath>,
    /// Whether a map or list that held our entries is now rendered empty, which an apply would make null.
    pub empties: bool,
    /// Whether `managedFields` tells which fields are ours. The server drops them where they are too
    /// large, or where it cannot convert them.
    pub is_tracked: bool,
    /// Whether every rendered field is Platen's by an apply.
    pub is_applied: bool,
}

impl Layout {
    /// `previous` is what was rendered before, for an object whose `managedFields` cannot tell.
    pub fn new(rendered: Value, live: &LiveObject, previous: Option<&Value>) -> Self {
        let entries = live.snapshot.managed_fields();
        let mut content = input_fields(live.value.clone());
        if rendered.get("status").is_some()
            && let Some(status) = live.value.get("status")
        {
            content["status"] = status.clone();
        }
        let managers = managers(&entries);
        let is_tracked = live.snapshot.is_wholly_applied() || managers.iter().any(Manager::is_ours);
        let mut walk = Walk { is_applied: true, ..Walk::default() };
        if live.snapshot.is_wholly_applied() {
            walk.empties = empties(&rendered, &content);
        } else {
            strip_identity(&mut content);
            walk.both(&rendered, &content, &managers, previous);
        }
        let Walk { mut extras, claimed, empties, is_applied, .. } = walk;
        disown_echoes(&mut extras);
        Self {
            rendered,
            extras,
            claimed: if is_tracked { claimed } else { Vec::new() },
            empties,
            is_tracked,
            is_applied,
        }
    }

    /// The indexes of the extras whose holder passes a test.
    pub fn held_by(&self, test: impl Fn(&Holder) -> bool) -> Vec<usize> {
        (0..self.extras.len()).filter(|index| test(&self.extras[*index].holder)).collect()
    }

    /// What is rendered, with these extras.
    pub fn with(&self, kept: impl IntoIterator<Item = usize>) -> Value {
        let mut object = self.rendered.clone();
        let mut kept: Vec<usize> = kept.into_iter().collect();
        kept.sort_unstable();
        for extra in kept.into_iter().map(|index| &self.extras[index]) {
            extra.place.insert(&mut object, extra.value.clone());
        }
        object
    }

    /// A server's version of the object, without these extras.
    pub fn without(&self, mut object: Value, dropped: &[usize]) -> Value {
        for index in dropped {
            self.extras[*index].place.remove(&mut object);
        }
        object
    }

    /// The live object as it was sent, before the server filled anything in.
    pub fn as_sent(&self, live: Value, unowned: &[usize]) -> Value {
        let mut object = self.without(live, unowned);
        for place in &self.claimed {
            place.remove(&mut object);
        }
        object
    }

    /// The extras, among these, that a server's version of the object does not have as they are now.
    pub fn changed_in(&self, object: &Value, among: &[usize]) -> Vec<usize> {
        let differs = |extra: &Extra| extra.place.find(object) != Some(&extra.value);
        among.iter().copied().filter(|index| differs(&self.extras[*index])).collect()
    }
}

/// No manager holds these.
fn strip_identity(object: &mut Value) {
    if let Value::Object(fields) = object {
        fields.retain(|name, _| name != "apiVersion" && name != "kind");
    }
    meta::take(object, "name");
    meta::take(object, "namespace");
}

/// This is for an object in which every field is ours. Its lists need no keys, since nothing in them has to stay.
fn empties(rendered: &Value, live: &Value) -> bool {
    match (rendered, live) {
        (Value::Object(_) | Value::Array(_), _) if is_blank(rendered) => !is_blank(live),
        (Value::Object(fields), _) => fields.iter().any(|(name, field)| empties(field, &live[name])),
        (Value::Array(items), Value::Array(held)) if items.len() == held.len() && items.len() < 2 => {
            items.iter().zip(held).any(|(item, held)| empties(item, held))
        }
        (Value::Array(items), _) => items != meta::items(live) && items.iter().any(has_an_empty_part),
        _ => false,
    }
}

fn has_an_empty_part(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty() || fields.values().any(has_an_empty_part),
        Value::Array(items) => items.is_empty() || items.iter().any(has_an_empty_part),
        _ => false,
    }
}

/// The server copies some fields into an alias beside them, such as `serviceAccount`, and credits it to whoever
/// wrote last. Where the original goes, only the server can say whether its twin is really someone's.
fn disown_echoes(extras: &mut [Extra]) {
    let is_ours = |extra: &&Extra| matches!(extra.holder, Holder::Applied | Holder::Stamped);
    let is_other = |extra: &Extra| matches!(extra.holder, Holder::Other { applies: false, .. });
    let mut originals: HashMap<Value, Vec<FieldPath>> = HashMap::new();
    for extra in extras.iter().filter(is_ours).filter(|extra| extra.value.is_string()) {
        originals.entry(extra.value.clone()).or_default().push(extra.place.clone());
    }
    for extra in extras.iter_mut().filter(|extra| is_other(extra)) {
        if originals.get(&extra.value).is_some_and(|all| all.iter().any(|one| one.parent() == extra.place.parent())) {
            extra.holder = Holder::Nobody;
        }
    }
}

#[derive(Default)]
struct Walk {
    place: FieldPath,
    pointer: String,
    extras: Vec<Extra>,
    claimed: Vec<FieldPath>,
    empties: bool,
    is_applied: bool,
}

impl Walk {
    /// A part that is live and rendered. `holders` are the managers that have any of it.
    fn both(&mut self, rendered: &Value, live: &Value, holders: &[Manager], previous: Option<&Value>) {
        let is_atomic = !holders.is_empty() && holders.iter().all(|holder| holder.fields.is_whole());
        match (rendered, live) {
            (Value::Object(fields), Value::Object(held)) if !is_atomic && !held.is_empty() => {
                self.fields(fields, held, holders, previous);
            }
            (Value::Array(items), Value::Array(held)) if !is_atomic && self.items(items, held, holders, previous) => {}
            _ => {
                if holders.is_empty() {
                    self.claimed.push(self.place.clone());
                }
                return self.is_applied &= holders.iter().any(|holder| holder.role == Role::Applied);
            }
        }
        let has_our_entries = |holder: &Manager| holder.role == Role::Applied && !holder.fields.is_whole();
        self.empties |= is_blank(rendered) && holders.iter().any(has_our_entries);
    }

    /// A part that is live only.
    fn extra(&mut self, live: &Value, holders: &[Manager], previous: Option<&Value>) {
        let is_item = matches!(self.place.0.last(), Some(Segment::Item { .. }));
        let has = |role| holders.iter().any(|holder| holder.role == role);
        let is_ours = has(Role::Applied) || has(Role::Stamped) || previous.is_some();
        let is_simple = previous.is_none() && holders.len() <= 1 && !has(Role::Stamped) && !has(Role::Restored);
        let has_parts = holders.is_empty() || holders.iter().any(|holder| !holder.fields.is_whole());
        if !is_item && !is_simple && has_parts {
            match live {
                Value::Object(held) if !held.is_empty() => return self.fields(&Map::new(), held, holders, previous),
                Value::Array(held) if self.items(&[], held, holders, previous) => return,
                _ => {}
            }
        }
        // An item goes with whoever made it, whatever others have set within it.
        let claims = |holder: &&Manager| holder.role == Role::Other && (!is_ours || holder.fields.has_itself());
        let holder = match holders.iter().find(claims) {
            Some(other) => Holder::Other { manager: other.name.into(), applies: other.applies },
            None if has(Role::Applied) && holders.len() == 1 => Holder::Applied,
            None if is_ours => Holder::Stamped,
            // It may be a controller's, as the volume of a bound claim is.
            None if let Some(tool) = holders.iter().find(|holder| holder.role == Role::Restored) => {
                Holder::Other { manager: tool.name.into(), applies: true }
            }
            None => Holder::Nobody,
        };
        self.push(live, holder);
    }

    fn fields(
        &mut self,
        rendered: &Map<String, Value>,
        live: &Map<String, Value>,
        holders: &[Manager],
        previous: Option<&Value>,
    ) {
        for (name, held) in live {
            let holders = narrow(holders.iter().map(|holder| Manager { fields: holder.fields.field(name), ..*holder }));
            let previous = previous.and_then(|previous| previous.get(name));
            self.within(Segment::Field(name.clone()), name.into(), |walk| match rendered.get(name) {
                // A null is a value where the server stores it, and otherwise says nothing. Only the server knows
                // which.
                Some(Value::Null) if !is_blank(held) && holders.iter().all(|holder| holder.role == Role::Other) => {
                    walk.push(held, Holder::Nobody);
                }
                Some(Value::Null) if !is_blank(held) => walk.extra(held, &holders, previous),
                Some(field) => walk.both(field, held, &holders, previous),
                None => walk.extra(held, &holders, previous),
            });
        }
    }

    /// Returns false if the items have no keys, so that the list is one value.
    fn items(&mut self, rendered: &[Value], live: &[Value], holders: &[Manager], previous: Option<&Value>) -> bool {
        let Some(keys) = Keys::of(live, holders, &self.pointer) else { return false };
        let sets: Vec<_> = holders.iter().map(|holder| holder.fields.items(live)).collect();
        let previous = previous.map_or(&[][..], meta::items);
        let now = keys.pair(live, rendered);
        let before = keys.pair(live, previous);
        let (paired, unpaired): (Vec<usize>, _) = (0..live.len()).partition(|index| now[*index].is_some());
        for index in paired.into_iter().chain(unpaired) {
            let holders =
                narrow(holders.iter().zip(&sets).map(|(holder, sets)| Manager { fields: sets[index], ..*holder }));
            let previous = before[index].map(|index| &previous[index]);
            let segment = Segment::Item { key: keys.of_item(&live[index]), index: now[index].unwrap_or(index) };
            self.within(segment, index.into(), |walk| match now[index] {
                Some(twin) => walk.both(&rendered[twin], &live[index], &holders, previous),
                None => walk.extra(&live[index], &holders, previous),
            });
        }
        true
    }

    fn within(&mut self, segment: Segment, token: Token, visit: impl FnOnce(&mut Self)) {
        let length = self.pointer.len();
        self.place.0.push(segment);
        self.pointer.extend(["/", token.encoded()]);
        visit(self);
        self.place.0.pop();
        self.pointer.truncate(length);
    }

    fn push(&mut self, value: &Value, holder: Holder) {
        self.extras.push(Extra {
            place: self.place.clone(),
            pointer: self.pointer.clone(),
            value: value.clone(),
            holder,
        });
    }
}

fn narrow<'a>(holders: impl Iterator<Item = Manager<'a>>) -> Vec<Manager<'a>> {
    holders.filter(|holder| holder.fields.exists()).collect()
}

/// The fields by which the items of one list are told apart. A set of scalars has none.
struct Keys(Vec<String>);

impl Keys {
    fn of(live: &[Value], holders: &[Manager], pointer: &str) -> Option<Self> {
        let named =
            |name: &str| Some(Self(vec![name.into()])).filter(|_| live.iter().all(|item| item[name].is_string()));
        match pointer {
            _ if live.is_empty() => None,
            _ if !holders.is_empty() => holders.iter().find_map(|holder| holder.fields.key_names()).map(Self),
            "/metadata/finalizers" => Some(Self(Vec::new())),
            "/metadata/ownerReferences" => named("uid"),
            // With nothing on record, Kubernetes' convention decides.
            _ => named("name"),
        }
    }

    fn of_item(&self, item: &Value) -> Value {
        if self.0.is_empty() {
            return item.clone();
        }
        self.0
            .iter()
            .filter_map(|name| Some((name, item.get(name).filter(|value| !value.is_null())?.clone())))
            .collect()
    }

    /// For each live item, the index of its twin among `others`. A twin may lack a key that the server
    /// fills in, as a port lacks its protocol, and items with one key pair up in order.
    fn pair(&self, live: &[Value], others: &[Value]) -> Vec<Option<usize>> {
        let mut waiting: HashMap<Value, VecDeque<usize>> = HashMap::new();
        for (index, item) in others.iter().enumerate() {
            waiting.entry(self.of_item(item)).or_default().push_back(index);
        }
        let mut take = |key: Value| waiting.get_mut(&key)?.pop_front();
        let mut twins: Vec<_> = live.iter().map(|item| take(self.of_item(item))).collect();
        for (twin, item) in twins.iter_mut().zip(live).filter(|(twin, _)| twin.is_none()) {
            *twin = self.0.iter().filter(|_| self.0.len() > 1).find_map(|defaulted| {
                let mut key = self.of_item(item);
                key.as_object_mut()?.remove(defaulted);
                take(key)
            });
        }
        twins
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{Detail, Kind};
    use crate::testing::yaml;

    const APP: &str = r#"'k:{"name":"app"}'"#;
    const PORT: &str = r#"'k:{"port":80,"protocol":"TCP"}'"#;

    fn live(spec: &str, entries: &[(&str, &str, &str)]) -> LiveObject {
        let entry = |(manager, operation, fields): &(&str, &str, &str)| json!({ "manager": manager, "operation": operation, "fieldsV1": { "f:spec": yaml(fields) } });
        let metadata = json!({ "managedFields": entries.iter().map(entry).collect::<Value>() });
        LiveObject::new(json!({ "metadata": metadata, "spec": yaml(spec) }), &Kind::event(), Detail::Stamped)
    }

    fn layout(spec: &str, live: &LiveObject, previous: Option<&str>) -> Layout {
        let object = |spec| json!({ "metadata": {}, "spec": yaml(spec) });
        Layout::new(object(spec), live, previous.map(object).as_ref())
    }

    fn holders(layout: &Layout) -> Vec<String> {
        let word = |holder: &Holder| match holder {
            Holder::Other { manager, .. } => manager.clone(),
            ours => format!("{ours:?}"),
        };
        layout.extras.iter().map(|extra| format!("{} {}", extra.pointer, word(&extra.holder))).collect()
    }

    #[test]
    fn each_extra_is_put_down_to_its_holder_and_can_be_put_back() {
        let live = live(
            "{old: 1, made: 1, containers: [{name: proxy}, {name: app, pull: Always, command: [x]}]}",
            &[
                (
                    "platen",
                    "Apply",
                    &format!("{{'f:old': {{}}, 'f:containers': {{{APP}: {{.: {{}}, 'f:name': {{}}}}}}}}"),
                ),
                ("platen", "Update", "'f:made': {}"),
                ("person", "Update", &format!("'f:containers': {{{APP}: {{'f:command': {{}}}}}}")),
                ("mesh", "Update", r#"'f:containers': {'k:{"name":"proxy"}': {.: {}, 'f:name': {}}}"#),
            ],
        );
        let layout = layout("containers: [{name: app}]", &live, None);
        let expected = ["1/command person", "1/pull Nobody", "0 mesh"].map(|end| format!("/spec/containers/{end}"));
        assert_eq!(
            holders(&layout),
            [&expected[..], &["/spec/made Stamped".into(), "/spec/old Applied".into()]].concat()
        );
        assert_eq!(layout.with(0..5)["spec"], live.value["spec"]);
        assert_eq!(layout.without(live.value.clone(), &[0, 1, 2, 3, 4])["spec"], layout.with([])["spec"]);
    }

    #[test]
    fn an_item_is_known_without_the_key_that_the_server_fills_in() {
        let fields = format!("'f:ports': {{{PORT}: {{.: {{}}, 'f:port': {{}}}}}}");
        let live = live("ports: [{port: 80, protocol: TCP}]", &[("platen", "Apply", &fields)]);
        assert_eq!(holders(&layout("ports: [{port: 80}]", &live, None)), ["/spec/ports/0/protocol Nobody"]);
        assert_eq!(holders(&layout("ports: [{port: 81}]", &live, None)), ["/spec/ports/0 Applied"]);
        assert!(layout("ports: []", &live, None).empties);
    }

    #[test]
    fn without_managed_fields_the_previous_rendering_tells_what_was_ours() {
        let live = live("{kept: 1, dropped: 1, theirs: 1}", &[]);
        let layout = layout("kept: 1", &live, Some("{kept: 1, dropped: 1}"));
        assert_eq!(holders(&layout), ["/spec/dropped Stamped", "/spec/theirs Nobody"]);
        assert!(!layout.is_tracked);
    }

    #[test]
    fn an_alias_of_a_field_that_goes_is_nobodys() {
        let entries = [("platen", "Apply", "'f:name': {}"), ("person", "Update", "{'f:alias': {}, 'f:own': {}}")];
        let layout = layout("a: 1", &live("{name: x, alias: x, own: z}", &entries), None);
        assert_eq!(holders(&layout), ["/spec/alias Nobody", "/spec/name Applied", "/spec/own person"]);
    }
}
