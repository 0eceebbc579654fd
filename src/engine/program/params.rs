//! Holds an owner's params to all that its blueprint and templates declare.

use super::Program;
use crate::engine::Owner;
use crate::engine::status::{Failure, Reason, ResourceLocation};
use crate::language::Params;
use crate::object::suggest;

const MAX_LISTED: usize = 5;

impl Program {
    pub fn check_params(&self, owner: &Owner) -> Result<(), Failure> {
        let mut problems: Vec<String> = Vec::new();
        for problem in self.undeclared(owner).into_iter().chain(self.violations(owner)) {
            if problems.len() < MAX_LISTED && !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(Reason::InvalidParam.because(problems.join("; "))) }
    }

    fn violations(&self, owner: &Owner) -> Vec<String> {
        let (blueprint, mut found) = (&self.blueprint, Vec::new());
        let shared = &blueprint.logic.params;
        if !shared.is_empty() {
            found.extend(shared.violations(&Params::new(&[], blueprint.spec.params.iter(), &owner.params).values));
        }
        for node in &self.nodes {
            let has_rules = node.templates().iter().any(|template| !template.param_rules.is_empty());
            if !has_rules && node.logic.params.is_empty() && (shared.is_empty() || node.resource.params.is_empty()) {
                continue;
            }
            let location = ResourceLocation {
                owner_kind: owner.id.kind,
                blueprint: &blueprint.name,
                resource: Some(&node.resource.name),
            };
            let Some(template) = node.target(&owner.view, location).ok().and_then(|target| target.template()) else {
                continue;
            };
            let Params { values: params, .. } =
                Params::new(&template.params, blueprint.spec.params.iter().chain(&node.resource.params), &owner.params);
            found.extend(
                [&template.param_rules, shared, &node.logic.params].into_iter().flat_map(|it| it.violations(&params)),
            );
        }
        found
    }

    fn undeclared(&self, owner: &Owner) -> Vec<String> {
        let spec = &self.blueprint.spec;
        if !spec.strict_params {
            return Vec::new();
        }
        let entries = spec.params.iter().chain(spec.resources.iter().flat_map(|resource| &resource.params));
        let of_templates = self.nodes.iter().flat_map(|node| node.templates()).flat_map(|template| &template.params);
        let declared: std::collections::BTreeSet<&str> =
            entries.map(|param| &*param.name).chain(of_templates.map(|param| &*param.name)).collect();
        let problem = |name: &str| {
            let all = || format!("there are [{}]", Vec::from_iter(declared.iter().copied()).join(", "));
            format!("param [{name}] is not declared: {}", suggest(name, declared.iter().copied()).unwrap_or_else(all))
        };
        let unknown = owner.params.iter().map(|param| &*param.name).filter(|name| !declared.contains(name));
        unknown.take(MAX_LISTED).map(problem).collect()
    }
}
