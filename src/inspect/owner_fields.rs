//! Which fields of an owner's spec a chain reads.

use crate::engine::program::{FieldExpression, Program, Template};

/// Whether anything in the program may read the field at this path within `spec`. In doubt, it does.
pub fn reads_field(program: &Program, field: &[&str]) -> bool {
    let path = [&["spec"], field].concat();
    let overlaps = |names: &[&str]| match names {
        ["workload" | "owner", within @ ..] => within.iter().zip(&path).all(|(one, other)| one == other),
        _ => false,
    };
    let in_expression = |it: FieldExpression| it.expression.references().iter().any(|used| overlaps(&used.names));
    let in_template = |template: &Template| {
        // What ytt does cannot be followed, but it has to name a field or one around it.
        let in_ytt = template.ytt().is_some_and(|it| field.iter().any(|name| it.text.contains(name)));
        let mut tags = template.tags().into_iter().map(|(_, tag)| Vec::from_iter((0..).map_while(|at| tag.field(at))));
        in_ytt || tags.any(|names| overlaps(&names)) || template.expressions().into_iter().any(in_expression)
    };
    let blueprint = &program.blueprint;
    // The selectors of the chain and of its options name fields by their paths.
    let in_selectors = || serde_json::json!(blueprint.spec).to_string().contains(&path[..2].join("."));
    program.templates().any(in_template)
        || blueprint.logic.expressions().into_iter().any(|(_, expression)| in_expression(expression))
        || in_selectors()
}
