//! Reads OpenAPI schemas as shapes: a param's, a CRD's, and those that the API server publishes.

use std::collections::HashMap;

use serde_json::Value;

use super::{OtherFields, Shape, Type};
use crate::object::meta;

/// These definitions are published as maps or as text, and take more than that.
const FREE_FORM: [&str; 5] =
    ["JSON", "JSONSchemaPropsOrArray", "JSONSchemaPropsOrBool", "JSONSchemaPropsOrStringArray", "RawExtension"];
const TEXT_OR_NUMBER: [&str; 2] = ["Quantity", "IntOrString"];

pub struct SchemaReader<'a> {
    /// Finds the definition that a `$ref` names.
    definition: &'a dyn Fn(&str) -> Option<Value>,
    /// What holds for a map that lists its properties, and says nothing of others.
    unlisted: OtherFields,
    read: HashMap<String, Shape>,
}

impl<'a> SchemaReader<'a> {
    pub fn with_definitions(definition: &'a dyn Fn(&str) -> Option<Value>) -> Self {
        Self { definition, unlisted: OtherFields::Never, read: HashMap::new() }
    }

    /// A reader of schemas that have no references. The server prunes what a CRD does not list, and Platen does not.
    pub fn new(unlisted: OtherFields) -> Self {
        Self { unlisted, ..Self::with_definitions(&|_| None) }
    }

    pub fn shape(&mut self, schema: &Value) -> Shape {
        if let Some(reference) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            return self.named(reference.rsplit('/').next().unwrap_or_default());
        }
        match meta::text(&schema["type"]) {
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::TextOrNumber,
            "string" => Shape::TEXT,
            "boolean" => Shape::BOOL,
            "integer" => Shape::INT,
            "number" => Shape::Scalar(Type::Number),
            "array" => Shape::list(self.shape(&schema["items"])),
            "object" => self.object(schema, schema["x-kubernetes-embedded-resource"] == true),
            _ => Shape::Dyn,
        }
    }

    pub fn named(&mut self, name: &str) -> Shape {
        let short_name = name.rsplit('.').next().unwrap_or_default();
        if TEXT_OR_NUMBER.contains(&short_name) {
            return Shape::TextOrNumber;
        } else if let Some(known) = self.read.get(name) {
            return known.clone();
        }
        // A definition that refers to itself finds this.
        self.read.insert(name.into(), Shape::Dyn);
        let schema = (self.definition)(name).filter(|_| !FREE_FORM.contains(&short_name));
        let shape = schema.map(|schema| self.shape(&schema)).unwrap_or_default();
        self.read.insert(name.into(), shape.clone());
        shape
    }

    fn object(&mut self, schema: &Value, is_a_resource: bool) -> Shape {
        let properties = schema["properties"].as_object().filter(|properties| !properties.is_empty());
        let additional = &schema["additionalProperties"];
        if properties.is_none() && !is_a_resource {
            return Shape::map(self.shape(additional));
        }
        let has_others = schema["x-kubernetes-preserve-unknown-fields"] == true
            || additional.is_object()
            || additional == true
            || ["patternProperties", "allOf", "anyOf", "oneOf"]
                .iter()
                .any(|it| schema.get(it).is_some() && self.unlisted != OtherFields::Never);
        let others = match additional {
            _ if has_others => OtherFields::Any,
            Value::Bool(false) => OtherFields::Never,
            _ => self.unlisted,
        };
        let mut fields =
            Vec::from_iter(properties.into_iter().flatten().map(|(name, field)| (&**name, self.shape(field))));
        if is_a_resource {
            fields.extend([("apiVersion", Shape::TEXT), ("kind", Shape::TEXT), ("metadata", shape_of_metadata())]);
        }
        Shape::object(fields, others)
    }
}

/// The shape of a custom resource in one version of its CRD, if that has the version.
pub fn shape_of_crd(crd: &Value, version: &str) -> Option<Shape> {
    let version = meta::items(&crd["spec"]["versions"]).iter().find(|it| it["name"] == version)?;
    let unlisted = if crd["spec"]["preserveUnknownFields"] == true { OtherFields::Any } else { OtherFields::Never };
    Some(SchemaReader::new(unlisted).object(version["schema"].get("openAPIV3Schema")?, true))
}

/// A CRD says nothing of `metadata`, which is the same for every kind.
pub fn shape_of_metadata() -> Shape {
    let texts = [
        "name",
        "generateName",
        "namespace",
        "uid",
        "resourceVersion",
        "selfLink",
        "creationTimestamp",
        "deletionTimestamp",
    ];
    let others = [
        ("generation", Shape::INT),
        ("deletionGracePeriodSeconds", Shape::INT),
        ("labels", Shape::map(Shape::TEXT)),
        ("annotations", Shape::map(Shape::TEXT)),
        ("finalizers", Shape::list(Shape::TEXT)),
        ("ownerReferences", Shape::list(Shape::Dyn)),
        ("managedFields", Shape::list(Shape::Dyn)),
    ];
    Shape::object(texts.map(|name| (name, Shape::TEXT)).into_iter().chain(others), OtherFields::Never)
}
