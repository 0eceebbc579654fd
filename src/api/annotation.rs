//! The annotations that Platen reads and sets.

// These go on the object that a template stamps.
pub const ADOPT: &str = "carto.run/adopt";
pub const DRIFT: &str = "carto.run/drift";
pub const GENERATE: &str = "carto.run/generate";
pub const IGNORE_PATHS: &str = "carto.run/ignore-paths";
pub const ON_DELETE: &str = "carto.run/on-delete";
pub const ON_IMMUTABLE: &str = "carto.run/on-immutable";
pub const SHARED: &str = "carto.run/shared";
/// Platen sets this on a shared object that cannot list its owners as references.
pub const SHARED_BY: &str = "carto.run/shared-by";
/// Platen sets this where the owner's name is too long for its label.
pub const OWNER_NAME: &str = "carto.run/owner-name";

// These go on an owner.
pub const PAUSED: &str = "carto.run/paused";
/// Any new value comes back in `status.observedRequest`, which tells that an edit of metadata has been acted on.
pub const RECONCILE: &str = "carto.run/reconcile";
pub const RELEASE: &str = "carto.run/release";
/// `platen release` sets this beside it, to say who asked and when.
pub const RELEASE_REQUEST: &str = "carto.run/release-request";
pub const RERUN: &str = "carto.run/rerun";
/// The name of a resource follows this.
pub const RERUN_RESOURCE: &str = "rerun.carto.run/";
pub const REVISION: &str = "carto.run/revision";
/// Platen sets this to the part of the status that has to outlast a restore. A Release has it too.
pub const RECORD: &str = "carto.run/record";

// These go on a blueprint.
pub const ROLLOUT: &str = "carto.run/rollout";
pub const TAKE_OVER: &str = "carto.run/take-over";

/// Platen sets this on the CRD of a defined kind, to the name of its chain.
pub const DEFINED_BY: &str = "carto.run/defined-by";

// Platen sets these on a revision.
pub const PROGRESS: &str = "carto.run/progress";
pub const STABLE_SINCE: &str = "carto.run/stable-since";
pub const STARTED: &str = "carto.run/started";
pub const STOPPED: &str = "carto.run/stopped";
pub const UNUSED_SINCE: &str = "carto.run/unused-since";

// These go on an owner or its Namespace.
pub const MAX_SUCCESSFUL_RUNS: &str = "carto.run/max-successful-runs";
pub const MAX_FAILED_RUNS: &str = "carto.run/max-failed-runs";
pub const MAX_RUN_AGE: &str = "carto.run/max-run-age";

// These go on a run. Users set the first, Platen the rest.
pub const KEEP: &str = "carto.run/keep";
pub const RUN_SEQUENCE: &str = "carto.run/run-sequence";
pub const RUN_DIGEST: &str = "carto.run/run-digest";
pub const RUN_TEMPLATE: &str = "carto.run/run-template";
pub const RUN_RERUN: &str = "carto.run/run-rerun";
pub const RUN_RESOURCE_RERUN: &str = "carto.run/run-resource-rerun";
pub const RUN_MADE_FROM: &str = "carto.run/run-made-from";
pub const RUN_SERIES: &str = "carto.run/run-series";
