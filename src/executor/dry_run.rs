//! The executor of `platen diff`: it reads as another does, and only asks what each action would do.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{ApiError, ReadError};
use crate::engine::{
    Action, Answer, Effect, Executor, Moment, Need, Operation, Premise, Terms, Versions, YttCall, YttFailure,
};
use crate::object::{Detail, Key, Kind, LiveObject, Snapshot, input_fields};

pub struct DryRun<'a> {
    real: &'a dyn Executor,
    /// What it has pretended to delete, and so has to pretend is gone.
    deleted: Mutex<Vec<(Arc<Kind>, Key)>>,
}

impl<'a> DryRun<'a> {
    pub fn new(real: &'a dyn Executor) -> Self {
        Self { real, deleted: Mutex::default() }
    }

    fn has_deleted(&self, kind: &Arc<Kind>, key: &Key) -> bool {
        self.deleted.lock().iter().any(|deleted| (&deleted.0, &deleted.1) == (kind, key))
    }
}

impl Executor for DryRun<'_> {
    fn terms(&self) -> Terms {
        Terms::default()
    }

    fn now(&self) -> Moment {
        self.real.now()
    }

    fn discover<'a>(&'a self, kind: &'a str, versions: Versions<'a>) -> Answer<'a, Result<Arc<Kind>, ApiError>> {
        self.real.discover(kind, versions)
    }

    fn observe<'a>(&'a self, need: Need<'a>) -> Answer<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        match need {
            Need::Stamped { kind, key, .. } if self.has_deleted(kind, key) => Box::pin(async { Ok(Vec::new()) }),
            _ => self.real.observe(need),
        }
    }

    fn make_room(&self, bytes: usize) -> Answer<'_, bool> {
        self.real.make_room(bytes)
    }

    /// It is about what is not in the cluster yet.
    fn confirm<'a>(&'a self, _: Premise<'a>) -> Answer<'a, Result<bool, ApiError>> {
        Box::pin(async { Ok(true) })
    }

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> Answer<'a, Result<Value, YttFailure>> {
        self.real.run_ytt(call)
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> Answer<'a, Result<Effect, ApiError>> {
        let Action { kind, key, operation, .. } = action;
        Box::pin(async move {
            if let (Operation::Create(object) | Operation::Apply(object), true) =
                (operation, self.has_deleted(kind, key))
            {
                let object = LiveObject::new(input_fields(object.clone()), kind, Detail::Stamped);
                return Ok(Effect { object, json: String::new(), unknown_fields: Vec::new() });
            }
            let effect = self.real.perform(Action { is_dry_run: true, ..action }).await?;
            self.deleted
                .lock()
                .extend(matches!(operation, Operation::Delete { .. }).then(|| (kind.clone(), key.clone())));
            Ok(effect)
        })
    }
}
