//! The executor of `platen diff`: it reads as another does, and only asks what each action would do.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{ApiError, ReadError};
use crate::engine::{Action, Answer, Effect, Executor, Moment, Need, Premise, Terms, Versions, YttCall, YttFailure};
use crate::object::{Kind, Snapshot};

pub struct DryRun<'a>(pub &'a dyn Executor);

impl Executor for DryRun<'_> {
    fn terms(&self) -> Terms {
        Terms::default()
    }

    fn now(&self) -> Moment {
        self.0.now()
    }

    fn discover<'a>(&'a self, kind: &'a str, versions: Versions<'a>) -> Answer<'a, Result<Arc<Kind>, ApiError>> {
        self.0.discover(kind, versions)
    }

    fn observe<'a>(&'a self, need: Need<'a>) -> Answer<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        self.0.observe(need)
    }

    /// It is about what is not in the cluster yet.
    fn confirm<'a>(&'a self, _: Premise<'a>) -> Answer<'a, Result<bool, ApiError>> {
        Box::pin(async { Ok(true) })
    }

    fn run_ytt<'a>(&'a self, call: YttCall<'a>) -> Answer<'a, Result<Value, YttFailure>> {
        self.0.run_ytt(call)
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> Answer<'a, Result<Effect, ApiError>> {
        self.0.perform(Action { is_dry_run: true, ..action })
    }
}
