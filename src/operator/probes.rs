//! What the probes answer.

use std::time::Duration;

/// A watch that is renewed or resumed is back sooner.
const BLIND_AND_UNREADY: Duration = Duration::from_secs(10);
const BLIND_AND_UNHEALTHY: Duration = Duration::from_secs(60);
const STUCK: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Probes {
    pub has_listed: bool,
    /// Of the watches of owners, blueprints and templates, the longest that one has been down.
    pub blind_for: Duration,
    /// How long a reconcile has been computing without a pause.
    pub longest_step: Duration,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Trouble {
    #[error("still listing")]
    Listing,
    #[error("blind: a watch has been down for {0} s")]
    Blind(u64),
    #[error("stuck: a reconcile has not paused for {0} s")]
    Stuck(u64),
}

impl Probes {
    pub fn readiness(self) -> Result<(), Trouble> {
        if self.has_listed { self.check(BLIND_AND_UNREADY) } else { Err(Trouble::Listing) }
    }

    /// A process that has yet to list would gain nothing by a restart, so an outage causes one at most.
    pub fn liveness(self) -> Result<(), Trouble> {
        if self.has_listed { self.check(BLIND_AND_UNHEALTHY) } else { Ok(()) }
    }

    fn check(self, blindness_borne: Duration) -> Result<(), Trouble> {
        if self.longest_step >= STUCK {
            Err(Trouble::Stuck(self.longest_step.as_secs()))
        } else if self.blind_for >= blindness_borne {
            Err(Trouble::Blind(self.blind_for.as_secs()))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Trouble::*;
    use super::*;

    #[test]
    fn readiness_fails_first_and_liveness_only_where_a_restart_could_help() {
        let cases = [
            ((false, 600, 0), [Err(Listing), Ok(())]),
            ((true, 3, 3), [Ok(()), Ok(())]),
            ((true, 20, 0), [Err(Blind(20)), Ok(())]),
            ((true, 70, 0), [Err(Blind(70)), Err(Blind(70))]),
            ((true, 0, 70), [Err(Stuck(70)), Err(Stuck(70))]),
        ];
        for ((has_listed, blind_for, longest_step), expected) in cases {
            let [blind_for, longest_step] = [blind_for, longest_step].map(Duration::from_secs);
            let health = Probes { has_listed, blind_for, longest_step };
            assert_eq!([health.readiness(), health.liveness()], expected);
        }
    }
}
