//! The names that Platen puts on objects, and those that it reads from them.

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "platen";

pub mod label {
    pub const WORKLOAD_NAME: &str = "carto.run/workload-name";
    pub const WORKLOAD_NAMESPACE: &str = "carto.run/workload-namespace";
    pub const SUPPLY_CHAIN_NAME: &str = "carto.run/supply-chain-name";
    pub const DELIVERABLE_NAME: &str = "carto.run/deliverable-name";
    pub const DELIVERABLE_NAMESPACE: &str = "carto.run/deliverable-namespace";
    pub const DELIVERY_NAME: &str = "carto.run/delivery-name";
    pub const RUNNABLE_NAME: &str = "carto.run/runnable-name";
    /// Only on cluster-scoped runs, which have no namespace of their own to tell it by.
    pub const RUNNABLE_NAMESPACE: &str = "carto.run/runnable-namespace";
    pub const RUN_TEMPLATE_NAME: &str = "carto.run/run-template-name";
    pub const RESOURCE_NAME: &str = "carto.run/resource-name";
    pub const TEMPLATE_KIND: &str = "carto.run/template-kind";
    pub const TEMPLATE_NAME: &str = "carto.run/cluster-template-name";
    pub const TEMPLATE_LIFECYCLE: &str = "carto.run/template-lifecycle";

    /// Those that say which owner's resource stamped an object.
    pub const OF_A_RESOURCE: [&str; 10] = [
        WORKLOAD_NAME,
        WORKLOAD_NAMESPACE,
        SUPPLY_CHAIN_NAME,
        DELIVERABLE_NAME,
        DELIVERABLE_NAMESPACE,
        DELIVERY_NAME,
        RESOURCE_NAME,
        TEMPLATE_KIND,
        TEMPLATE_NAME,
        TEMPLATE_LIFECYCLE,
    ];
}

pub mod annotation {
    // On the object that a template stamps.
    pub const ADOPT: &str = "carto.run/adopt";
    pub const DRIFT: &str = "carto.run/drift";
    pub const IGNORE_PATHS: &str = "carto.run/ignore-paths";
    pub const SHARED: &str = "carto.run/shared";
    /// Set by Platen on a cluster-scoped object that is shared.
    pub const SHARED_BY: &str = "carto.run/shared-by";
    /// Set by Platen where the owner's name is too long for its label.
    pub const OWNER_NAME: &str = "carto.run/owner-name";

    // On an owner.
    pub const PAUSED: &str = "carto.run/paused";
    pub const RERUN: &str = "carto.run/rerun";

    // On an owner or its Namespace.
    pub const MAX_SUCCESSFUL_RUNS: &str = "carto.run/max-successful-runs";
    pub const MAX_FAILED_RUNS: &str = "carto.run/max-failed-runs";
    pub const MAX_RUN_AGE: &str = "carto.run/max-run-age";

    // On a run. Users set the first, Platen the rest.
    pub const KEEP: &str = "carto.run/keep";
    pub const RUN_SEQUENCE: &str = "carto.run/run-sequence";
    pub const RUN_DIGEST: &str = "carto.run/run-digest";
    pub const RUN_TEMPLATE: &str = "carto.run/run-template";
    pub const RUN_RERUN: &str = "carto.run/run-rerun";
}
