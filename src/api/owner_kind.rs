//! The kinds that own stamped objects. All that differs between them is data in a descriptor.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use parking_lot::RwLock;

use super::{ConditionType, GROUP, Reason, label};

/// A kind that owns stamped objects: a handle to its descriptor.
#[derive(Clone, Copy)]
pub struct OwnerKind(&'static OwnerDescriptor);

#[derive(Clone)]
struct OwnerDescriptor {
    /// Lists of owners are sorted by this first.
    sort_key: u8,
    group: &'static str,
    name: &'static str,
    noun: &'static str,
    short_name: &'static str,
    /// The names under which templates read the owner.
    variables: &'static [&'static str],
    name_label: &'static str,
    namespace_label: &'static str,
    watch_label: &'static str,
    blueprint: BlueprintDescriptor,
    /// This is absent where an owner names its one template, and no blueprint selects it.
    selection: Option<SelectionReasons>,
    rejection_reason: Reason,
    read_failure_reason: Reason,
}

/// The kind that says what to stamp for an owner.
#[derive(Clone)]
struct BlueprintDescriptor {
    kind: &'static str,
    noun: &'static str,
    short_name: &'static str,
    label: &'static str,
    condition: ConditionType,
}

/// The reasons that an owner gives when no single blueprint selects it.
#[derive(Clone)]
pub struct SelectionReasons {
    pub no_labels: Reason,
    pub no_match: Reason,
    pub several_matches: Reason,
}

static WORKLOAD: OwnerDescriptor = OwnerDescriptor {
    sort_key: 0,
    group: GROUP,
    name: "Workload",
    noun: "workload",
    short_name: "wld",
    variables: &["workload", "deliverable"],
    name_label: label::WORKLOAD_NAME,
    namespace_label: label::WORKLOAD_NAMESPACE,
    watch_label: label::RESOURCE_NAME,
    blueprint: BlueprintDescriptor {
        kind: "ClusterSupplyChain",
        noun: "supply chain",
        short_name: "csc",
        label: label::SUPPLY_CHAIN_NAME,
        condition: ConditionType::SupplyChainReady,
    },
    selection: Some(SelectionReasons {
        no_labels: Reason::WorkloadLabelsMissing,
        no_match: Reason::SupplyChainNotFound,
        several_matches: Reason::MultipleSupplyChainMatches,
    }),
    rejection_reason: Reason::TemplateRejectedByAPIServer,
    read_failure_reason: Reason::UnknownError,
};

static DELIVERABLE: OwnerDescriptor = OwnerDescriptor {
    sort_key: 1,
    group: GROUP,
    name: "Deliverable",
    noun: "deliverable",
    short_name: "dlv",
    variables: &["workload", "deliverable"],
    name_label: label::DELIVERABLE_NAME,
    namespace_label: label::DELIVERABLE_NAMESPACE,
    watch_label: label::RESOURCE_NAME,
    blueprint: BlueprintDescriptor {
        kind: "ClusterDelivery",
        noun: "delivery",
        short_name: "cd",
        label: label::DELIVERY_NAME,
        condition: ConditionType::DeliveryReady,
    },
    selection: Some(SelectionReasons {
        no_labels: Reason::DeliverableLabelsMissing,
        no_match: Reason::DeliveryNotFound,
        several_matches: Reason::MultipleDeliveryMatches,
    }),
    rejection_reason: Reason::TemplateRejectedByAPIServer,
    read_failure_reason: Reason::UnknownError,
};

static RUNNABLE: OwnerDescriptor = OwnerDescriptor {
    sort_key: 2,
    group: GROUP,
    name: "Runnable",
    noun: "runnable",
    short_name: "run",
    variables: &["runnable"],
    name_label: label::RUNNABLE_NAME,
    namespace_label: label::RUNNABLE_NAMESPACE,
    watch_label: label::RUNNABLE_NAME,
    blueprint: BlueprintDescriptor {
        kind: "ClusterRunTemplate",
        noun: "run template",
        short_name: "crt",
        label: label::RUN_TEMPLATE_NAME,
        condition: ConditionType::RunTemplateReady,
    },
    selection: None,
    rejection_reason: Reason::StampedObjectRejectedByAPIServer,
    read_failure_reason: Reason::FailedToListCreatedObjects,
};

/// The descriptors of defined kinds, by group and name. Each is made once and never freed, so that a handle is `Copy`.
static DEFINED: RwLock<BTreeMap<(&str, &str), OwnerKind>> = RwLock::new(BTreeMap::new());

impl OwnerKind {
    pub const WORKLOAD: Self = Self(&WORKLOAD);
    pub const DELIVERABLE: Self = Self(&DELIVERABLE);
    pub const RUNNABLE: Self = Self(&RUNNABLE);

    /// The kinds of Platen's own API, which no chain defines.
    pub const ALL: [Self; 3] = [Self::WORKLOAD, Self::DELIVERABLE, Self::RUNNABLE];
    /// The kinds whose owners a blueprint selects.
    pub const CHAINED: [Self; 2] = [Self::WORKLOAD, Self::DELIVERABLE];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The kind that a supply chain's `defines` names.
    pub fn defined(group: &str, name: &str) -> Self {
        if let Some(known) = Self::known(group, name) {
            return known;
        }
        let [group, name, noun] = [group.into(), name.into(), name.to_lowercase()].map(|text: String| &*text.leak());
        let descriptor = OwnerDescriptor {
            sort_key: 3,
            group,
            name,
            noun,
            short_name: noun,
            variables: &["owner", "workload", "deliverable"],
            name_label: label::INSTANCE_NAME,
            namespace_label: label::INSTANCE_NAMESPACE,
            ..WORKLOAD.clone()
        };
        *DEFINED.write().entry((group, name)).or_insert_with(|| Self(Box::leak(descriptor.into())))
    }

    /// The defined kind that an object says it is of. Anyone can write that, so only so many new ones are believed.
    pub fn claimed(group: &str, name: &str) -> Option<Self> {
        const MAX_KINDS: usize = 4096;
        const MAX_LABEL: usize = 63;
        let is_plausible = || group.len().max(name.len()) <= MAX_LABEL && DEFINED.read().len() < MAX_KINDS;
        Self::known(group, name).or_else(|| is_plausible().then(|| Self::defined(group, name)))
    }

    fn known(group: &str, name: &str) -> Option<Self> {
        DEFINED.read().get(&(group, name)).copied()
    }

    /// `Workload`, or for a defined kind, such as `WebApp.apps.carto.run`. This is a stored format.
    pub fn qualified_name(self) -> String {
        if self.is_defined() { format!("{}.{}", self.name(), self.group()) } else { self.name().into() }
    }

    pub fn of_qualified_name(text: &str) -> Option<Self> {
        text.split_once('.').map_or_else(|| Self::named(text), |(name, group)| Self::claimed(group, name))
    }

    /// The kind of owner that blueprints of the kind `name` select.
    pub fn of_blueprint(name: &str) -> Option<Self> {
        Self::CHAINED.into_iter().find(|kind| kind.blueprint_kind() == name)
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn group(self) -> &'static str {
        self.0.group
    }

    /// Whether a supply chain defines it. Its owners are then called instances.
    pub fn is_defined(self) -> bool {
        self.0.name_label == label::INSTANCE_NAME
    }

    /// The kind under which its blueprints are kept. Those of a defined kind are supply chains, as a Workload's are.
    pub fn family(self) -> Self {
        if self.is_defined() { Self::WORKLOAD } else { self }
    }

    pub fn noun(self) -> &'static str {
        self.0.noun
    }

    pub fn short_name(self) -> &'static str {
        self.0.short_name
    }

    /// The names under which templates read the owner.
    pub fn variables(self) -> &'static [&'static str] {
        self.0.variables
    }

    /// Whether a blueprint selects the owner and gives it a chain of resources. Otherwise it has one series of runs.
    pub fn has_chain(self) -> bool {
        self.0.selection.is_some()
    }

    pub fn selection_reasons(self) -> Option<&'static SelectionReasons> {
        self.0.selection.as_ref()
    }

    /// The reason that the owner gives when the API server refuses one of its objects.
    pub fn rejection_reason(self) -> Reason {
        self.0.rejection_reason.clone()
    }

    /// The reason that the owner gives when its objects cannot be read.
    pub fn read_failure_reason(self) -> Reason {
        self.0.read_failure_reason.clone()
    }

    pub fn name_label(self) -> &'static str {
        self.0.name_label
    }

    pub fn namespace_label(self) -> &'static str {
        self.0.namespace_label
    }

    /// The label by which informers find what this kind of owner stamped.
    pub fn watch_label(self) -> &'static str {
        self.0.watch_label
    }

    /// The kind that says what to stamp for this owner.
    pub fn blueprint_kind(self) -> &'static str {
        self.0.blueprint.kind
    }

    pub fn blueprint_noun(self) -> &'static str {
        self.0.blueprint.noun
    }

    pub fn blueprint_short_name(self) -> &'static str {
        self.0.blueprint.short_name
    }

    pub fn blueprint_label(self) -> &'static str {
        self.0.blueprint.label
    }

    /// The type of the condition that says whether the owner has a usable blueprint.
    pub fn blueprint_condition(self) -> ConditionType {
        self.0.blueprint.condition.clone()
    }
}

impl PartialEq for OwnerKind {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OwnerKind {}

impl PartialOrd for OwnerKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for OwnerKind {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.sort_key, self.0.name, self.0.group).cmp(&(other.0.sort_key, other.0.name, other.0.group))
    }
}

impl Hash for OwnerKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name.hash(state);
    }
}

impl fmt::Display for OwnerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for OwnerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
