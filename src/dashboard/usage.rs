//! Whom an edit of a blueprint or a template would reach.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::rows::Row;
use crate::api::OwnerKind;
use crate::engine::Owner;
use crate::engine::program::{Catalog, Program};

#[derive(Default)]
pub struct BlueprintUsage<'a> {
    /// The catalog is absent where the user may not read it.
    catalog: Option<&'a Catalog>,
    programs: HashMap<(OwnerKind, &'a str), Program>,
}

impl<'a> BlueprintUsage<'a> {
    pub fn new(catalog: Option<&'a Catalog>) -> Self {
        Self { catalog, ..Self::default() }
    }

    /// The owner's blueprint and templates, each as `Kind/name`. An edit goes by the live ones, whatever its revision.
    pub fn of<'r>(&mut self, row: &'r Row) -> Cow<'r, [String]> {
        self.work_out(row).map_or(Cow::Borrowed(&row.named[..]), Cow::Owned)
    }

    fn work_out(&mut self, row: &Row) -> Option<Vec<String>> {
        let (json, catalog) = row.spec.as_ref().zip(self.catalog)?;
        let kind = row.id.kind;
        let owner = Owner::new(kind, serde_json::from_str(json).ok()?);
        let blueprint = catalog.select(&owner).ok()?;
        let program = self
            .programs
            .entry((kind, &blueprint.name))
            .or_insert_with(|| Program::link(blueprint.clone().into(), catalog));
        let all = program.templates_for(&owner.view).chain([format!("{}/{}", kind.blueprint_kind(), blueprint.name)]);
        Some(BTreeSet::from_iter(all).into_iter().collect())
    }
}
