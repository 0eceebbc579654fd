//! The marks that kro leaves on what it manages. Platen reads them to take that over.

pub const GROUP: &str = "kro.run";
/// This label is on kro's CRDs, on their instances, and on the objects of those.
pub const OWNED: &str = "kro.run/owned";
/// This label has the UID of the instance that an object is of.
pub const INSTANCE_ID: &str = "kro.run/instance-id";
/// This label has the name of the resource that an object is of.
pub const NODE_ID: &str = "kro.run/node-id";
pub const FINALIZER: &str = "kro.run/finalizer";
pub const FIELD_MANAGER: &str = "kro.run/applyset";
/// This annotation suspends an instance.
pub const RECONCILE: &str = "kro.run/reconcile";

/// Whether this value of the annotation `RECONCILE` stops kro.
pub fn is_suspended(value: &str) -> bool {
    ["suspended", "disabled"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Whether a label or an annotation is one that kro adds of its own accord.
pub fn is_bookkeeping(key: &str, value: &str) -> bool {
    ["kro.run/", "internal.kro.run/", "applyset.kubernetes.io/"].iter().any(|prefix| key.starts_with(prefix))
        || (key, value) == ("app.kubernetes.io/managed-by", "kro")
}
