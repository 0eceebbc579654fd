//! Which variables an expression has, by where it stands.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableScope {
    /// A read's `objectName`.
    Read,
    /// A resource's `when` and `forEach.items`.
    Resource,
    /// `forEach.key`.
    Key,
    Template,
    RunTemplate,
    TemplateOutput,
    Health,
    BlueprintOutput,
}

const OF_THE_OWNER: [&str; 3] = ["workload", "deliverable", "params"];
const OF_A_RESOURCE: [&str; 10] =
    ["reads", "inputs", "sources", "source", "images", "image", "configs", "config", "deployment", "labels"];

/// Every variable that the body of a template of any kind can have.
pub(super) fn template_variables() -> Vec<&'static str> {
    [VariableScope::Template.variables(), VariableScope::RunTemplate.variables()].concat()
}

impl VariableScope {
    pub fn variables(self) -> Vec<&'static str> {
        let of_a_resource = |more: &[&'static str]| [&OF_THE_OWNER[..], &OF_A_RESOURCE, more].concat();
        match self {
            Self::Read => OF_THE_OWNER.into(),
            Self::Resource => of_a_resource(&[]),
            Self::Key => of_a_resource(&["item"]),
            Self::Template => of_a_resource(&["item", "key"]),
            Self::TemplateOutput => of_a_resource(&["item", "key", "self"]),
            Self::RunTemplate => vec!["runnable", "selected"],
            Self::Health => vec!["self"],
            Self::BlueprintOutput => [&OF_THE_OWNER[..], &["reads", "resources"]].concat(),
        }
    }
}
