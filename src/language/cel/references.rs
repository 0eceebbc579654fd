//! What an expression names, found without evaluating it.

use super::ast::{Expr, ExprKind};
use super::evaluate::TYPES;
use super::{Fault, Located, functions};
use crate::object::suggest;

#[derive(Debug, PartialEq)]
pub struct Reference<'a> {
    /// A variable, and then its fields.
    pub names: Vec<&'a str>,
    /// How many of them have to be there. The rest follow a `?`, or are what `has` asks about.
    pub needed: usize,
    pub(super) offset: usize,
}

pub fn references(tree: &Expr) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    collect(tree, &mut Vec::new(), &mut found);
    found
}

fn collect<'a>(node: &'a Expr, bound: &mut Vec<&'a str>, found: &mut Vec<Reference<'a>>) {
    if let Some(reference) = as_reference(node) {
        if !bound.contains(&reference.names[0]) && !TYPES.contains(&reference.names[0]) {
            found.push(reference);
        }
    } else if let ExprKind::Macro { subject, names, bodies, .. } = &*node.kind {
        collect(subject, bound, found);
        bound.extend(names.iter().map(|name| &**name));
        for body in bodies {
            collect(body, bound, found);
        }
        bound.truncate(bound.len() - names.len());
    } else {
        for child in node.kind.children() {
            collect(child, bound, found);
        }
    }
}

pub fn as_reference(node: &Expr) -> Option<Reference<'_>> {
    let (of, key, may_lack) = match &*node.kind {
        ExprKind::Name(name) => return Some(Reference { names: vec![name], needed: 1, offset: node.offset }),
        ExprKind::Member { of, key, is_optional } => (of, key, *is_optional),
        ExprKind::Has { of, key } => (of, key, true),
        _ => return None,
    };
    let name = key.as_text()?;
    let mut reference = as_reference(of)?;
    reference.needed += usize::from(!may_lack && reference.needed == reference.names.len());
    reference.names.push(name);
    Some(reference)
}

/// The variable that the member at this offset is read from, and the first field after it. A value that has been
/// worked out, such as the item of a macro, is put down to `objects` if the expression reads that at all.
pub fn source_of_member(tree: &Expr, offset: usize) -> Option<(String, String)> {
    let all = references(tree);
    let mut pending = vec![tree];
    let mut member = None;
    while let Some(node) = pending.pop() {
        if node.offset == offset && matches!(*node.kind, ExprKind::Member { .. }) {
            member = Some(node);
        }
        pending.extend(node.kind.children());
    }
    while let Some(ExprKind::Member { of, .. }) = member.map(|node| &*node.kind) {
        member = Some(of);
    }
    let own = all
        .iter()
        .find(|reference| member.is_some_and(|root| root.as_name().is_some() && root.offset == reference.offset));
    let Reference { names, .. } = own.or_else(|| all.iter().find(|reference| reference.names[0] == "objects"))?;
    Some((names[0].into(), names.get(1).copied().unwrap_or_default().into()))
}

/// The first function or variable that does not exist.
pub fn first_unknown(tree: &Expr, variables: &[&str]) -> Option<Located> {
    unknown_call(tree).or_else(|| {
        let Reference { names, offset, .. } =
            references(tree).into_iter().find(|it| !variables.contains(&it.names[0]))?;
        let help = suggest(names[0], variables.iter().copied());
        let help = help.unwrap_or_else(|| format!("there are [{}]", variables.join(", ")));
        Some(Fault::invalid(format!("there is no variable [{}]: {help}", names[0])).at(offset))
    })
}

fn unknown_call(node: &Expr) -> Option<Located> {
    match &*node.kind {
        ExprKind::UnknownCall { name, is_method, .. } => Some(unknown_function(name, *is_method).at(node.offset)),
        kind => kind.children().into_iter().find_map(unknown_call),
    }
}

pub fn unknown_function(name: &str, is_method: bool) -> Fault {
    let help = suggest(name, functions::names(is_method)).map(|help| format!(": {help}")).unwrap_or_default();
    Fault::invalid(format!("there is no {} [{name}]{help}", if is_method { "method" } else { "function" }))
}
