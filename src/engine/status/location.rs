//! Words the failures of one resource, so that each message names the resource, its blueprint and its object.

use std::fmt::{self, Display};

use super::Failure;
use crate::api::{OwnerKind, Reason};
use crate::engine::program::Template;
use crate::object::Key;

#[derive(Clone, Copy, Debug)]
pub struct ResourceLocation<'a> {
    pub owner_kind: OwnerKind,
    pub blueprint: &'a str,
    /// A Runnable has only one resource, which has no name.
    pub resource: Option<&'a str>,
}

impl ResourceLocation<'_> {
    pub fn cannot_render(&self, template: &Template, cause: impl Display) -> Failure {
        let is_inline = template.is_inline();
        let template = format!("template [{}]", template.id());
        let message = match self.resource {
            _ if is_inline => format!("unable to stamp object for {self}: {cause}"),
            None => format!("unable to stamp object for {template}: {cause}"),
            Some(resource) => {
                let blueprint = format!("{} [{}]", self.owner_kind.blueprint_noun(), self.blueprint);
                format!("unable to stamp object for resource [{resource}] for {template} in {blueprint}: {cause}")
            }
        };
        Failure::new(Reason::TemplateStampFailure, message)
    }

    /// The resource alone, in words.
    pub fn subject(&self) -> String {
        self.resource.map_or_else(|| self.to_string(), |resource| format!("resource [{resource}]"))
    }

    pub fn rejected(&self, object: &Key, cause: impl Display) -> Failure {
        self.cannot_apply(self.owner_kind.rejection_reason(), object, cause)
    }

    pub fn cannot_apply(&self, reason: Reason, object: &Key, cause: impl Display) -> Failure {
        let Key { namespace, name } = object;
        Failure::new(reason, format!("unable to apply object [{namespace}/{name}] for {self}: {cause}"))
    }

    pub fn cannot_read(&self, cause: impl Display) -> Failure {
        Failure::new(self.owner_kind.read_failure_reason(), format!("unable to read the objects of {self}: {cause}"))
    }
}

impl Display for ResourceLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(resource) = self.resource {
            write!(f, "resource [{resource}] in ")?;
        }
        write!(f, "{} [{}]", self.owner_kind.blueprint_noun(), self.blueprint)
    }
}
