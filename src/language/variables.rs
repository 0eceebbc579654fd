//! Which variables an expression has, by where it stands.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableScope {
    /// A read's `objectName`, its namespace and its label values.
    Read,
    /// One of a blueprint's `variables`.
    Variable,
    /// A resource's `when` and `forEach.items`.
    Resource,
    /// `forEach.key`.
    Key,
    Template,
    /// A resource's `object`.
    InlineTemplate,
    RunTemplate,
    TemplateOutput,
    /// The `outputs` beside a resource's `object`.
    InlineOutput,
    Health,
    BlueprintOutput,
}

const OF_THE_OWNER: [&str; 4] = ["owner", "workload", "deliverable", "params"];
const OF_A_RESOURCE: [&str; 12] = [
    "reads",
    "release",
    "variables",
    "inputs",
    "sources",
    "source",
    "images",
    "image",
    "configs",
    "config",
    "deployment",
    "labels",
];

/// Every variable that the body of a template of any kind can have.
pub(super) fn template_variables() -> Vec<&'static str> {
    [VariableScope::InlineTemplate.variables(), VariableScope::RunTemplate.variables()].concat()
}

impl VariableScope {
    pub fn variables(self) -> Vec<&'static str> {
        let of_a_resource = |more: &[&'static str]| [&OF_THE_OWNER[..], &OF_A_RESOURCE, more].concat();
        match self {
            Self::Read => OF_THE_OWNER.into(),
            Self::Variable => [&OF_THE_OWNER[..], &["reads", "release", "variables"]].concat(),
            Self::Resource => of_a_resource(&["objects"]),
            Self::Key => of_a_resource(&["objects", "item"]),
            Self::Template => of_a_resource(&["item", "key"]),
            Self::InlineTemplate => of_a_resource(&["objects", "item", "key"]),
            Self::TemplateOutput => of_a_resource(&["item", "key", "self"]),
            Self::InlineOutput => of_a_resource(&["objects", "item", "key", "self"]),
            Self::RunTemplate => vec!["owner", "runnable", "selected"],
            Self::Health => vec!["self", "owner"],
            Self::BlueprintOutput => {
                [&OF_THE_OWNER[..], &["reads", "release", "variables", "objects", "resources"]].concat()
            }
        }
    }

    /// Whether the expression is within the text of an object.
    pub fn is_in_a_body(self) -> bool {
        matches!(self, Self::Template | Self::InlineTemplate | Self::RunTemplate)
    }
}
