//! What a person asks of a rollout, in the annotation `carto.run/rollout` of its blueprint.
//!
//! Each value is carried out once. Whatever follows a `#` only makes it a new value.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{ApprovalGate, Phase, RolloutProgress, RolloutStatus, RolloutStep, annotation};
use crate::engine::program::Revision;
use crate::object::meta;

#[derive(Clone, Debug, PartialEq)]
pub enum RolloutCommand {
    Pause,
    Resume,
    /// The text names the target that the approval is meant for.
    Approve(String),
    Undo(Option<String>),
    /// A shard that is no longer run.
    Forget(String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CommandError {
    #[error("expected pause, resume, approve TARGET, undo, undo REVISION or forget SHARD")]
    Unreadable,
    #[error("the target is [{0}] by now")]
    OtherTarget(String),
    #[error("nothing waits for approval")]
    NoGate,
    #[error("no other revision has been stable")]
    NothingBefore,
    #[error("the latest edit has made no revision, so no owner has it: to go further back, name a revision")]
    NoRevisionMade,
    #[error("[{0}] is not a revision of this blueprint")]
    NoRevision(String),
    #[error("[{0}] is the target: to go on to it, resume or approve")]
    IsTheTarget(String),
    #[error("no shard is called [{0}]")]
    NoShard(String),
}

/// What a command comes to, where it can be carried out.
#[derive(Debug, PartialEq)]
pub enum CommandEffect {
    Pause,
    Resume,
    Pass(ApprovalGate),
    ReturnTo(String),
    Forget(String),
}

impl RolloutCommand {
    /// What it means when the server refuses the patch as invalid.
    pub const OVERTAKEN: &str = "the rollout has just moved on: look at it, and try again";

    /// The annotation's value, and a JSON patch that sets it. What approves, resumes or undoes is stored only if `serial`,
    /// which the person saw, is still the last decision.
    pub fn as_patch(&self, blueprint: &Value, serial: i64, now: Timestamp) -> (String, Vec<Value>) {
        let text = format!("{self} # {now:.3}");
        let guard = json!({ "op": "test", "path": "/status/rollout/serial", "value": serial });
        let (path, value) = match blueprint["metadata"].get("annotations") {
            Some(_) => (format!("/metadata/annotations/{}", annotation::ROLLOUT.replace('/', "~1")), json!(text)),
            None => ("/metadata/annotations".into(), json!({ annotation::ROLLOUT: text })),
        };
        let guard = matches!(self, Self::Approve(_) | Self::Resume | Self::Undo(None)).then_some(guard);
        (text, guard.into_iter().chain([json!({ "op": "add", "path": path, "value": value })]).collect())
    }

    /// The annotation of a command that is stored, and that no operator has taken yet.
    pub fn pending<'a>(blueprint: &'a Value, progress: &RolloutProgress) -> Option<&'a str> {
        meta::annotation(blueprint, annotation::ROLLOUT).filter(|text| Some(*text) != progress.last_command.as_deref())
    }

    /// Whether `text` is an `undo` that has not been carried out. It concerns the latest edit, so that has to be known.
    pub fn is_a_new_undo(text: Option<&str>, progress: &RolloutProgress) -> bool {
        text.is_some_and(|text| {
            Some(text) != progress.last_command.as_deref() && matches!(text.parse(), Ok(Self::Undo(_)))
        })
    }

    /// The revision that it would return owners to, if they are not on their way there already.
    pub fn destination(&self, status: &RolloutStatus, revisions: &[&Revision]) -> Option<String> {
        match self.check(status, revisions) {
            Ok(CommandEffect::ReturnTo(name)) if status.phase != Phase::RolledBack || status.pending.is_some() => {
                Some(name)
            }
            _ => None,
        }
    }

    pub fn check(&self, status: &RolloutStatus, revisions: &[&Revision]) -> Result<CommandEffect, CommandError> {
        let progress = &status.progress;
        match self {
            Self::Pause => Ok(CommandEffect::Pause),
            Self::Resume => Ok(CommandEffect::Resume),
            Self::Approve(target) if *target != progress.target => {
                Err(CommandError::OtherTarget(progress.target.clone()))
            }
            Self::Approve(_) => status.gate.map(CommandEffect::Pass).ok_or(CommandError::NoGate),
            Self::Undo(None) if progress.step != RolloutStep::Done || status.pending.is_some() => {
                Ok(CommandEffect::ReturnTo(progress.stable.clone()))
            }
            Self::Undo(None) => {
                let others = revisions.iter().filter(|it| it.name != progress.stable);
                let before = others.filter_map(|it| Some((it.time(annotation::STABLE_SINCE)?, &it.name))).max();
                before.map(|(_, name)| CommandEffect::ReturnTo(name.clone())).ok_or(CommandError::NothingBefore)
            }
            Self::Undo(Some(name)) if *name == progress.target => Err(CommandError::IsTheTarget(name.clone())),
            Self::Undo(Some(name)) if revisions.iter().any(|it| it.name == *name) => {
                Ok(CommandEffect::ReturnTo(name.clone()))
            }
            Self::Undo(Some(name)) => Err(CommandError::NoRevision(name.clone())),
            Self::Forget(name) if status.shards.iter().any(|it| it.name == *name) => {
                Ok(CommandEffect::Forget(name.clone()))
            }
            Self::Forget(name) => Err(CommandError::NoShard(name.clone())),
        }
    }
}

impl FromStr for RolloutCommand {
    type Err = CommandError;

    fn from_str(text: &str) -> Result<Self, CommandError> {
        let text = text.split('#').next().unwrap_or_default().trim();
        match text.split_once(' ').map_or((text, None), |(verb, rest)| (verb, Some(rest.trim().to_owned()))) {
            ("pause", None) => Ok(Self::Pause),
            ("resume", None) => Ok(Self::Resume),
            ("approve", Some(target)) => Ok(Self::Approve(target)),
            ("undo", revision) => Ok(Self::Undo(revision)),
            ("forget", Some(shard)) => Ok(Self::Forget(shard)),
            _ => Err(CommandError::Unreadable),
        }
    }
}

impl fmt::Display for RolloutCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pause => write!(f, "pause"),
            Self::Resume => write!(f, "resume"),
            Self::Approve(target) => write!(f, "approve {target}"),
            Self::Undo(None) => write!(f, "undo"),
            Self::Undo(Some(revision)) => write!(f, "undo {revision}"),
            Self::Forget(shard) => write!(f, "forget {shard}"),
        }
    }
}
