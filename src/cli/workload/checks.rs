//! What the chain would make of an edit, as far as that can be told before it is stored.

use super::edits::Edits;
use super::warn;
use crate::engine::Owner;
use crate::engine::program::{Catalog, Program};
use crate::inspect::{self, Param};
use crate::object::suggest;

/// What the operator would refuse before it stamped anything. It warns of each flag that would have no effect.
pub fn problem(owner: &Owner, edits: &Edits, catalog: &Catalog) -> Option<String> {
    if !owner.id.kind.has_chain() {
        return None;
    }
    let blueprint = match catalog.select(owner) {
        Ok(blueprint) => blueprint,
        Err(unselected) => {
            return Some(format!("{}: `platen chains` lists the labels that select each", unselected.failure));
        }
    };
    let stable = catalog.rollout_target(owner.id.kind, &blueprint.name).map(|rollout_target| &rollout_target.stable);
    let own = owner
        .status
        .revision
        .iter()
        .chain(stable)
        .filter_map(|name| catalog.revision(name))
        .find(|it| it.is_of(owner.id.kind, &blueprint.name));
    let program = own.map_or_else(|| catalog.program(blueprint), |revision| revision.program()).ok()?;
    warn_of_idle_params(edits, &inspect::params(blueprint, catalog));
    warn_of_idle_flags(edits, program);
    program.check_params(owner).err().map(|failure| failure.message)
}

fn warn_of_idle_params(edits: &Edits, declared: &[Param]) {
    for name in edits.param_names() {
        let hint = || {
            suggest(name, declared.iter().map(|it| &*it.name)).unwrap_or("`platen chains` lists those that are".into())
        };
        match declared.iter().find(|param| param.name == name) {
            Some(param) if param.fixed => {
                warn(&format!("the chain fixes the param [{name}], so this value is ignored"));
            }
            Some(_) => {}
            None => warn(&format!("the param [{name}] is not declared: {}", hint())),
        }
    }
}

fn warn_of_idle_flags(edits: &Edits, program: &Program) {
    for (flag, field) in edits.fields().filter(|(_, field)| !inspect::reads_field(program, field)) {
        let chain = &program.blueprint.name;
        warn(&format!("nothing in the chain [{chain}] reads spec.{}, so {flag} has no effect", field.join(".")));
    }
}
