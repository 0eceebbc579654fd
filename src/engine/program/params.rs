//! Which params are declared where, and the check of an owner's params against those declarations.

use std::collections::BTreeSet;

use super::{Blueprint, Node, Program, Template};
use crate::api::{Reason, Resource};
use crate::engine::Owner;
use crate::engine::status::Failure;
use crate::language::ParamDeclaration;
use crate::object::suggest;

const MAX_LISTED: usize = 5;

/// The declarations that hold where these three meet, in order of precedence. `lint` may know only some of the three.
pub fn param_declarations<'a>(
    blueprint: Option<&'a Blueprint>,
    resource: Option<&'a Resource>,
    template: Option<&'a Template>,
) -> impl Iterator<Item = ParamDeclaration<'a>> + Clone {
    ParamDeclaration::in_order(
        template.map_or(&[], |template| &template.params),
        blueprint.map_or(&[], |blueprint| &blueprint.spec.params),
        resource.map_or(&[], |resource| &resource.params),
    )
}

pub(super) fn of_text(program: &Program) -> Vec<String> {
    let blueprint = Some(&*program.blueprint);
    let of_templates = program.templates().flat_map(|template| param_declarations(None, None, Some(template)));
    let of_resources = program.nodes.iter().flat_map(|node| param_declarations(None, Some(&node.resource), None));
    let is_text = |declared: &ParamDeclaration| match declared.constraints.schema.as_ref().and_then(|it| it.get("type"))
    {
        Some(sort) => sort == "string",
        None => declared.value.is_some_and(|value| value.is_string()),
    };
    let all = of_templates.chain(of_resources).chain(param_declarations(blueprint, None, None));
    let names = all.filter(|declared| !declared.is_fixed && is_text(declared)).map(|declared| declared.name);
    BTreeSet::from_iter(names).into_iter().map(Into::into).collect()
}

pub(super) fn check(program: &Program, owner: &Owner) -> Result<(), Failure> {
    let mut problems: Vec<String> = Vec::new();
    for problem in undeclared(program, owner).into_iter().chain(violations(program, owner)) {
        if problems.len() < MAX_LISTED && !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Failure::new(Reason::InvalidParam, problems.join("; "))) }
}

fn violations(program: &Program, owner: &Owner) -> Vec<String> {
    let blueprint = &program.blueprint;
    let shared_rules = &blueprint.logic.params;
    let home = if owner.id.kind.is_defined() { "spec" } else { "spec.params" };
    let mut found = Vec::new();
    if !shared_rules.is_empty() {
        found.extend(shared_rules.violations(&blueprint.params(None, None, owner).values, home));
    }
    for node in program.nodes.iter().filter(|node| may_add_violations(blueprint, node)) {
        let action = node.action(&owner.view, blueprint.location(&node.resource));
        let Some(template) = action.ok().and_then(|action| action.template()) else { continue };
        let params = blueprint.params(Some(&node.resource), Some(template), owner);
        for rules in [&template.param_rules, shared_rules, &node.logic.params] {
            found.extend(rules.violations(&params.values, home));
        }
    }
    found
}

/// Whether the resource has rules of its own, or values of its own for the blueprint's rules to judge.
fn may_add_violations(blueprint: &Blueprint, node: &Node) -> bool {
    node.templates().iter().any(|template| !template.param_rules.is_empty())
        || !node.logic.params.is_empty()
        || !(blueprint.logic.params.is_empty() || node.resource.params.is_empty())
}

fn undeclared(program: &Program, owner: &Owner) -> Vec<String> {
    let spec = &program.blueprint.spec;
    // The server has held an instance to its fields, which during a rollout are those of several revisions.
    if !spec.strict_params || owner.id.kind.is_defined() {
        return Vec::new();
    }
    let entries = spec.params.iter().chain(spec.resources.iter().flat_map(|resource| &resource.params));
    let of_templates = program.nodes.iter().flat_map(Node::templates).flat_map(|template| &template.params);
    let declared: BTreeSet<&str> =
        entries.map(|param| &*param.name).chain(of_templates.map(|param| &*param.name)).collect();
    let problem = |name: &str| {
        let all = || format!("there are [{}]", Vec::from_iter(declared.iter().copied()).join(", "));
        format!("param [{name}] is not declared: {}", suggest(name, declared.iter().copied()).unwrap_or_else(all))
    };
    let unknown = owner.params.iter().map(|param| &*param.name).filter(|name| !declared.contains(name));
    unknown.take(MAX_LISTED).map(problem).collect()
}
