//! The template language: JSONPath and `$(...)$` tags, CEL and `${...}`, params, and the context that they read.

mod cel;
mod context;
mod fields;
mod interpolate;
mod openapi;
mod params;
mod path;
mod quantity;
mod scan;
mod schema;
mod shape;
mod structural;
mod typed;
mod variables;

pub use cel::{
    Budget, CallSite, CelError, Expression, Fault, Outline, OwnerBudget, Type, Variable, VariableSite, Variables,
};
pub use context::{Context, OwnerView};
pub use fields::{FieldProblem, KindName, KindShapes, check_fit};
pub use interpolate::{Compiled, MAX_BYTES, RenderError, Rendering, as_text, check_limits};
pub use openapi::{SchemaReader, shape_of_crd, shape_of_metadata};
pub use params::{ParamDeclaration, Params};
pub use path::{Path, PathError};
pub use quantity::Quantity;
pub use scan::Syntax;
pub use schema::{ParamRules, compile as compile_schema};
pub use shape::{OtherFields, Shape, Shapes};
pub use structural::{declare_doubles, fill_defaults, parts};
pub use variables::VariableScope;
