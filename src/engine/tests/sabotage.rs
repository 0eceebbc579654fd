//! Faults that are put in on purpose, to show that the simulations notice them. Each is made outside the engine: by
//! what it is told, or by what becomes of its answer.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    CachesAreTrusted,
    LabelsGiveTheRightToDelete,
    RunNamesAreRandom,
    StatusIsUnguarded,

    /// An owner keeps no record for a restore.
    NoRecordIsKept,
    OwnersAreAdmittedBeforeTheWaveIsStored,
    /// A canary that has passed stays so while its health is Unknown.
    APassIsForGood,
    /// What a shard last reported is taken for its answer to a roll call.
    OldReportsEndAWave,
    /// Once a plan is accepted, each owner may delete whatever it has.
    ApprovalCoversEveryDeletion,
    /// A status does not say which resource depends on which.
    DependenciesAreNotStored,
    /// An object counts as gone once its deletion has been asked for.
    TerminatingIsGone,
    /// An owner goes on as if it had its finalizer.
    TheFinalizerIsNotStored,
    /// Only the status says which objects there are, though a kill can come before it is written.
    StraysAreNotSearchedFor,
    /// A stage is told that each Release of its upstream is verified.
    UpstreamCountsAsVerified,
    /// A status does not say which objects have yet to report on their last write.
    DoubtsAreNotStored,
}

/// Fails unless, for each fault, some schedule ends in the violation that is named beside it.
pub fn assert_each_is_caught<T>(
    cases: &[(Sabotage, &str)],
    simulate: impl Fn(u64, Option<Sabotage>) -> Result<T, String>,
) {
    for &(sabotage, violation) in cases {
        let is_caught = |seed: &u64| simulate(*seed, Some(sabotage)).is_err_and(|found| found.starts_with(violation));
        let seed = (0..2000).find(is_caught).unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        println!("{sabotage:?}: schedule {seed}");
    }
}
