//! Wraps an executor, so that each action becomes a dry run.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{ApiError, ReadError};
use crate::engine::{
    Action, ActionResult, BoxFuture, EvaluationOptions, Executor, Mode, Moment, Operation, Precondition, ReadRequest,
    Versions, YttCall, YttFailure,
};
use crate::object::{Detail, Key, Kind, LiveObject, Snapshot, input_fields};

pub struct DryRunExecutor<'a> {
    real: &'a dyn Executor,
    /// A dry run leaves a deleted object in place, so later steps have to be told that it is gone.
    deleted: Mutex<Vec<(Arc<Kind>, Key)>>,
}

impl<'a> DryRunExecutor<'a> {
    pub fn new(real: &'a dyn Executor) -> Self {
        Self { real, deleted: Mutex::default() }
    }

    fn has_deleted(&self, kind: &Arc<Kind>, key: &Key) -> bool {
        self.deleted.lock().iter().any(|deleted| (&deleted.0, &deleted.1) == (kind, key))
    }
}

impl Executor for DryRunExecutor<'_> {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::DryRun)
    }

    fn now(&self) -> Moment {
        self.real.now()
    }

    fn discover<'a>(&'a self, kind: &'a str, versions: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        self.real.discover(kind, versions)
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        match request {
            ReadRequest::Stamped { kind, key, .. } if self.has_deleted(kind, key) => Box::pin(async { Ok(Vec::new()) }),
            _ => self.real.observe(request),
        }
    }

    fn make_room(&self, bytes: usize) -> BoxFuture<'_, bool> {
        self.real.make_room(bytes)
    }

    /// A dry run is about files that are not in the cluster yet, so there is nothing to confirm.
    fn confirm<'a>(&'a self, _: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        Box::pin(async { Ok(true) })
    }

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        self.real.run_ytt(call)
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        let Action { kind, key, operation, .. } = action;
        Box::pin(async move {
            if let Operation::Create(object) | Operation::Apply(object) = operation
                && self.has_deleted(kind, key)
            {
                let object = LiveObject::new(input_fields(object.clone()), kind, Detail::Stamped);
                return Ok(ActionResult { object, json: String::new(), unknown_fields: Vec::new() });
            }
            let reply = self.real.perform(Action { is_dry_run: true, ..action }).await?;
            if let Operation::Delete { .. } = operation {
                self.deleted.lock().push((kind.clone(), key.clone()));
            }
            Ok(reply)
        })
    }
}
