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
}
