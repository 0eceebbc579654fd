//! One render: the half that waits for a process, and the half that its owner holds.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio::sync::watch;

use super::process::YttError;
use crate::engine::YttFailure;
use crate::engine::program::YttProgram;
use crate::object::{Digest, Name};

/// An object, as JSON.
pub type Output = Result<Arc<str>, YttError>;

/// Past this, reading the values costs more than starting a process.
const MAX_BATCHED_BYTES: usize = 32 << 10;

pub struct YttTask {
    pub inputs: Digest,
    pub namespace: Name,
    pub program: YttProgram,
    pub values: String,
    pub arrived: Instant,
    pub runs_alone: bool,
    output: watch::Sender<Option<Output>>,
    wanted: watch::Sender<()>,
}

/// When its last copy is dropped, the job is cancelled.
#[derive(Clone)]
pub struct YttJob {
    pub inputs: Digest,
    output: watch::Receiver<Option<Output>>,
    _wanted: watch::Receiver<()>,
}

impl YttTask {
    pub fn new(inputs: Digest, namespace: Name, program: YttProgram, values: String) -> (Self, YttJob) {
        let output = watch::Sender::new(None);
        let wanted = watch::Sender::new(());
        let held = YttJob { inputs, output: output.subscribe(), _wanted: wanted.subscribe() };
        let runs_alone = values.len() > MAX_BATCHED_BYTES;
        (Self { inputs, namespace, program, values, arrived: Instant::now(), runs_alone, output, wanted }, held)
    }

    pub fn is_wanted(&self) -> bool {
        !self.wanted.is_closed()
    }

    pub async fn cancelled(&self) {
        self.wanted.closed().await;
    }

    pub fn finish(self, output: Output) {
        self.output.send_replace(Some(output));
    }
}

impl YttJob {
    pub(super) fn done(inputs: Digest, json: Arc<str>) -> Self {
        Self { inputs, output: watch::channel(Some(Ok(json))).1, _wanted: watch::channel(()).1 }
    }

    pub fn is_finished(&self) -> bool {
        self.output.borrow().is_some()
    }

    /// The object that ytt yielded.
    pub fn result(&self) -> Result<Value, YttFailure> {
        let output = self.output.borrow().clone().ok_or(YttFailure::Pending)?;
        let parse = |json: Arc<str>| serde_json::from_str(&json).map_err(|it| YttError::Unreadable(it.to_string()));
        output.and_then(parse).map_err(|error| match error {
            YttError::TimedOut | YttError::Killed(_) | YttError::CannotRun(_) => YttFailure::Passing(error.to_string()),
            YttError::Failed(_) | YttError::Crashed(_) | YttError::Unreadable(_) => {
                YttFailure::Refused(error.to_string())
            }
            _ => YttFailure::Lasting(error.to_string()),
        })
    }

    /// Ends when the job is finished or cancelled. It does not keep the job alive.
    pub fn finished(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut output = self.output.clone();
        async move { drop(output.wait_for(Option::is_some).await) }
    }
}
