use super::{Failure, Verdict};
use crate::api::{RunRecord, StampedRef};
use crate::engine::memo::Memo;
use crate::engine::program::{Outputs, Template};
use crate::engine::stamp::LastApplied;

/// What became of one resource.
pub struct Realized<'a> {
    pub template: Option<&'a Template>,
    pub stamped: Option<Stamping>,
    pub outputs: Result<Outputs, Failure>,
    pub passes_through: bool,
    pub has_new_secret: bool,
}

pub struct Stamping {
    pub reference: StampedRef,
    pub health: Verdict,
    pub is_new: bool,
    pub last_applied: Option<LastApplied>,
    pub memo: Option<Memo>,
    pub additions: Option<String>,
    pub run: Option<RunRecord>,
    pub contested: Option<Failure>,
}

impl Stamping {
    pub fn new(reference: StampedRef, health: Verdict) -> Self {
        Self {
            reference,
            health,
            is_new: false,
            last_applied: None,
            memo: None,
            additions: None,
            run: None,
            contested: None,
        }
    }
}

impl<'a> Realized<'a> {
    pub fn failed(template: Option<&'a Template>, failure: Failure) -> Self {
        Self { template, stamped: None, outputs: Err(failure), passes_through: false, has_new_secret: false }
    }

    pub fn passed_through(outputs: Result<Outputs, Failure>) -> Self {
        Self { template: None, stamped: None, outputs, passes_through: true, has_new_secret: false }
    }

    pub fn stamped(template: &'a Template, stamping: Stamping, outputs: Result<Outputs, Failure>) -> Self {
        Self {
            template: Some(template),
            stamped: Some(stamping),
            outputs,
            passes_through: false,
            has_new_secret: false,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.stamped.as_ref().and_then(|stamping| stamping.contested.as_ref()).or(self.outputs.as_ref().err())
    }
}
