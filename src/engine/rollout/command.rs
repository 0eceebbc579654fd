//! What a person asks of a rollout, in the annotation `carto.run/rollout` of its blueprint.
//!
//! Each value is carried out once. Whatever follows a `#` only makes it a new value.

use std::fmt;
use std::str::FromStr;

use crate::api::{Gate, RolloutStatus, Step, annotation};
use crate::engine::program::Revision;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Pause,
    Resume,
    /// With the target that it is meant for.
    Approve(String),
    Undo(Option<String>),
    /// A shard that is no longer run.
    Forget(String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("expected pause, resume, approve TARGET, undo, undo REVISION or forget SHARD")]
    Unreadable,
    #[error("the target is [{0}] by now")]
    OtherTarget(String),
    #[error("nothing waits for approval")]
    NoGate,
    #[error("no other revision has been stable")]
    NothingBefore,
    #[error("[{0}] is not a revision of this blueprint")]
    NoRevision(String),
    #[error("[{0}] is the target: to go on to it, resume or approve")]
    IsTheTarget(String),
    #[error("no shard is called [{0}]")]
    NoShard(String),
}

/// What a command comes to, where it can be carried out.
#[derive(Debug, PartialEq)]
pub enum Order {
    Pause,
    Resume,
    Pass(Gate),
    ReturnTo(String),
    Forget(String),
}

impl Command {
    pub fn check(&self, status: &RolloutStatus, revisions: &[&Revision]) -> Result<Order, Refusal> {
        let progress = &status.progress;
        match self {
            Self::Pause => Ok(Order::Pause),
            Self::Resume => Ok(Order::Resume),
            Self::Approve(target) if *target != progress.target => Err(Refusal::OtherTarget(progress.target.clone())),
            Self::Approve(_) => status.gate.map(Order::Pass).ok_or(Refusal::NoGate),
            Self::Undo(None) if progress.step != Step::Done => Ok(Order::ReturnTo(progress.stable.clone())),
            Self::Undo(None) => {
                let others = revisions.iter().filter(|it| it.name != progress.stable);
                let before = others.filter_map(|it| Some((it.time(annotation::STABLE_SINCE)?, &it.name))).max();
                before.map(|(_, name)| Order::ReturnTo(name.clone())).ok_or(Refusal::NothingBefore)
            }
            Self::Undo(Some(name)) if *name == progress.target => Err(Refusal::IsTheTarget(name.clone())),
            Self::Undo(Some(name)) if revisions.iter().any(|it| it.name == *name) => Ok(Order::ReturnTo(name.clone())),
            Self::Undo(Some(name)) => Err(Refusal::NoRevision(name.clone())),
            Self::Forget(name) if status.shards.iter().any(|it| it.name == *name) => Ok(Order::Forget(name.clone())),
            Self::Forget(name) => Err(Refusal::NoShard(name.clone())),
        }
    }
}

impl FromStr for Command {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let text = text.split('#').next().unwrap_or_default().trim();
        match text.split_once(' ').map_or((text, None), |(verb, rest)| (verb, Some(rest.trim().to_owned()))) {
            ("pause", None) => Ok(Self::Pause),
            ("resume", None) => Ok(Self::Resume),
            ("approve", Some(target)) => Ok(Self::Approve(target)),
            ("undo", revision) => Ok(Self::Undo(revision)),
            ("forget", Some(shard)) => Ok(Self::Forget(shard)),
            _ => Err(Refusal::Unreadable),
        }
    }
}

impl fmt::Display for Command {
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
