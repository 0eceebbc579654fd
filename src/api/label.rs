//! The labels that Platen puts on what it stamps.

pub const WORKLOAD_NAME: &str = "carto.run/workload-name";
pub const WORKLOAD_NAMESPACE: &str = "carto.run/workload-namespace";
pub const SUPPLY_CHAIN_NAME: &str = "carto.run/supply-chain-name";
pub const DELIVERABLE_NAME: &str = "carto.run/deliverable-name";
pub const DELIVERABLE_NAMESPACE: &str = "carto.run/deliverable-namespace";
pub const DELIVERY_NAME: &str = "carto.run/delivery-name";
pub const RUNNABLE_NAME: &str = "carto.run/runnable-name";
/// This is set only on cluster-scoped runs, which have no namespace of their own to tell it by.
pub const RUNNABLE_NAMESPACE: &str = "carto.run/runnable-namespace";
pub const RUN_TEMPLATE_NAME: &str = "carto.run/run-template-name";
pub const INSTANCE_NAME: &str = "carto.run/instance-name";
pub const INSTANCE_NAMESPACE: &str = "carto.run/instance-namespace";
pub const INSTANCE_KIND: &str = "carto.run/instance-kind";
pub const INSTANCE_GROUP: &str = "carto.run/instance-group";
/// This is set only on an object that is in another namespace than its owner. It is empty for an owner that has none.
pub const OWNER_NAMESPACE: &str = "carto.run/owner-namespace";
/// This is on the CRD and the ClusterRoles of a defined kind.
pub const DEFINED_KIND: &str = "carto.run/defined-kind";

pub const RESOURCE_NAME: &str = "carto.run/resource-name";
pub const TEMPLATE_KIND: &str = "carto.run/template-kind";
pub const TEMPLATE_NAME: &str = "carto.run/cluster-template-name";
pub const TEMPLATE_LIFECYCLE: &str = "carto.run/template-lifecycle";

/// The labels that say which owner's resource stamped an object.
pub const OF_A_RESOURCE: [&str; 15] = [
    INSTANCE_NAME,
    INSTANCE_NAMESPACE,
    INSTANCE_KIND,
    INSTANCE_GROUP,
    OWNER_NAMESPACE,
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
