//! The shapes of the variables that an expression has, by where it stands.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::api::{Deliverable, OwnerKind, Resource, Runnable, Workload};
use crate::engine::kind::schema_of_spec;
use crate::engine::program::{Blueprint, Program, Template, param_declarations};
use crate::language::{OtherFields, ParamDeclaration, SchemaReader, Shape, shape_of_metadata};

/// A variable that is not here has no known shape.
#[derive(Clone, Default)]
pub struct Scope(BTreeMap<&'static str, Shape>);

impl Scope {
    /// A scope that has the owner under each of its names.
    pub fn of_owner(owner: &Shape) -> Self {
        let names = ["owner", "workload", "deliverable", "runnable"].map(|name| (name, owner.clone()));
        Self(names.into_iter().chain([("labels", Shape::map(Shape::TEXT)), ("release", shape_of_release())]).collect())
    }

    pub fn set(&mut self, name: &'static str, shape: Shape) {
        self.0.insert(name, shape);
    }

    pub fn with(&self, name: &'static str, shape: Shape) -> Self {
        let mut scope = self.clone();
        scope.set(name, shape);
        scope
    }

    pub fn get(&self, name: &str) -> Shape {
        self.0.get(name).cloned().unwrap_or_default()
    }
}

/// Its outputs come from another blueprint, which may be in another cluster.
fn shape_of_release() -> Shape {
    let source = Shape::object(["resource", "url", "revision"].map(|name| (name, Shape::TEXT)), OtherFields::Never);
    Shape::object([("id", Shape::TEXT), ("outputs", Shape::Dyn), ("madeFrom", Shape::list(source))], OtherFields::Never)
}

/// One of Platen's own kinds of owner, as templates see it.
pub fn shape_of_own_kind(kind: OwnerKind) -> Shape {
    static SPECS: LazyLock<[(OwnerKind, Shape); 3]> = LazyLock::new(|| {
        let crds = [
            (OwnerKind::WORKLOAD, Workload::crd()),
            (OwnerKind::DELIVERABLE, Deliverable::crd()),
            (OwnerKind::RUNNABLE, Runnable::crd()),
        ];
        crds.map(|(kind, crd)| (kind, SchemaReader::new(OtherFields::Never).shape(schema_of_spec(&json!(crd)))))
    });
    with_spec(SPECS.iter().find(|(own, _)| *own == kind).map(|(_, spec)| spec.clone()).unwrap_or_default())
}

pub fn shape_of_owner(program: &Program) -> Shape {
    let blueprint = &program.blueprint;
    match blueprint.defined_kind {
        None => shape_of_own_kind(blueprint.owner_kind),
        Some(_) if blueprint.selector.terms() > 0 => with_spec(Shape::Dyn),
        Some(_) => with_spec(SchemaReader::new(OtherFields::Never).shape(&program.spec_schema().0)),
    }
}

fn with_spec(spec: Shape) -> Shape {
    let fields =
        [("apiVersion", Shape::TEXT), ("kind", Shape::TEXT), ("metadata", shape_of_metadata()), ("spec", spec)];
    Shape::object(fields, OtherFields::Never)
}

/// The shapes of a program's params.
pub struct ParamShapes<'a> {
    blueprint: &'a Blueprint,
    /// What an owner may set, whichever resource declares it.
    settable: BTreeMap<&'a str, Shape>,
}

impl<'a> ParamShapes<'a> {
    pub fn new(program: &'a Program) -> Self {
        let blueprint = &*program.blueprint;
        let of_resources = program.nodes.iter().flat_map(|node| param_declarations(None, Some(&node.resource), None));
        let of_templates = program.templates().flat_map(|template| param_declarations(None, None, Some(template)));
        let mut settable =
            BTreeMap::from_iter(of_resources.chain(of_templates).map(|declared| (declared.name, Shape::Dyn)));
        // The server holds an instance to its schema. A Workload that the same chain selects is held to less.
        if blueprint.defined_kind.is_some() && blueprint.selector.terms() == 0 {
            let fields = program.spec_schema().0["properties"].as_object().into_iter().flatten();
            settable
                .extend(fields.map(|(name, schema)| (&**name, SchemaReader::new(OtherFields::Never).shape(schema))));
        }
        Self { blueprint, settable }
    }

    /// The shape of `params` for one template of one resource, or with neither, for the blueprint's own expressions.
    pub fn at(&self, resource: Option<&'a Resource>, template: Option<&'a Template>) -> Shape {
        let mut declared: BTreeMap<&str, (Option<&Value>, Option<&Value>)> = BTreeMap::new();
        for ParamDeclaration { name, value, is_fixed, constraints, .. } in
            param_declarations(Some(self.blueprint), resource, template)
        {
            let (fixed, schema) = declared.entry(name).or_default();
            *fixed = value.filter(|_| is_fixed);
            *schema = constraints.schema.as_ref().or(*schema);
        }
        let mut shapes = self.settable.clone();
        for (name, (fixed, schema)) in declared {
            let shape = shapes.entry(name).or_default();
            if fixed.is_some() || *shape == Shape::Dyn {
                let of_schema = schema.map(|schema| SchemaReader::new(OtherFields::Seldom).shape(schema));
                *shape = of_schema.or(fixed.map(Shape::of_value)).unwrap_or_default();
            }
        }
        let is_strict = self.blueprint.spec.strict_params || self.blueprint.defined_kind.is_some();
        Shape::object(shapes, if is_strict { OtherFields::Never } else { OtherFields::Any })
    }
}
