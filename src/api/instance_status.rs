//! The status of an instance of a defined kind. Its outputs stand beside `conditions` and `observedGeneration`, and all
//! else that a Workload's status has is under `platen`. This is a stored format.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{OwnerKind, Status};

const BOOKKEEPING: &str = "platen";
const AT_THE_TOP: [&str; 2] = ["conditions", "observedGeneration"];
/// No output of a defined kind can have one of these names.
pub const RESERVED_OUTPUTS: [&str; 3] = [AT_THE_TOP[0], AT_THE_TOP[1], BOOKKEEPING];

impl Status {
    /// Reads all that can be read of the stored status of an owner of this kind.
    pub fn of_owner(kind: OwnerKind, stored: Value) -> Self {
        let mut outputs = match stored {
            Value::Object(fields) if kind.is_defined() => fields,
            other => return Self::read(other),
        };
        let mut flat = if let Some(Value::Object(fields)) = outputs.remove(BOOKKEEPING) { fields } else { Map::new() };
        flat.extend(AT_THE_TOP.iter().filter_map(|field| outputs.remove_entry(*field)));
        Self { outputs: outputs.into_iter().collect(), ..Self::read(flat.into()) }
    }

    /// The form in which an owner of this kind stores it.
    pub fn stored_form(&self, kind: OwnerKind) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Form<'a> {
            Flat(&'a Status),
            OfAnInstance {
                #[serde(flatten)]
                outputs: &'a BTreeMap<String, Value>,
                #[serde(flatten)]
                top: Box<Status>,
                platen: Box<Status>,
            },
        }

        if !kind.is_defined() {
            return Form::Flat(self);
        }
        let mut platen = Box::new(Self { outputs: BTreeMap::new(), ..self.clone() });
        let conditions = std::mem::take(&mut platen.conditions);
        let top =
            Box::new(Self { conditions, observed_generation: platen.observed_generation.take(), ..Self::default() });
        Form::OfAnInstance { outputs: &self.outputs, top, platen }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_instance_has_its_outputs_at_the_top_and_reads_back_what_it_stored() {
        let kind = OwnerKind::defined("example.com", "Shop");
        let conditions = json!([{ "type": "Ready", "status": "True", "reason": "Ready", "message": "" }]);
        let stored = json!({
            "observedGeneration": 2, "conditions": conditions, "url": "u", "revision": { "of": "the app" },
            "platen": { "revision": "shop-1", "ownerUid": "uid" },
        });
        let status = Status::of_owner(kind, stored.clone());
        assert_eq!((status.revision.as_deref(), status.outputs.len()), (Some("shop-1"), 2));
        assert_eq!(json!(status.stored_form(kind)), stored);
    }
}
