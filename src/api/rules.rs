//! What the API server refuses at apply time, as CEL rules in the CRDs. `platen lint` runs the same rules.
//!
//! The server prices each rule by the longest lists and strings that the schema allows, so
//! whatever a rule walks needs a bound.

use serde_json::{Value, json};

use super::{DEFAULT_GROUP, DEFAULT_VERSION, GROUP, OwnerKind, RELEASE_KIND, REVISION_KIND, TemplateKind};

pub const MAX_RESOURCES: usize = 100;
const MAX_INPUTS: usize = 32;
const MAX_OPTIONS: usize = 32;
const MAX_TERMS: usize = 32;
const MAX_PARAMS: usize = 256;
const MAX_OUTPUTS: usize = 128;
const MAX_NAME: usize = 253;
const MAX_FIELD_KEY: usize = 512;

pub fn attach(kind: &str, spec: &mut Value) {
    let mut spec = SchemaNode(spec);
    if let Some(owner) = OwnerKind::of_blueprint(kind) {
        blueprint(spec, owner);
    } else if let Some(template_kind) = TemplateKind::named(kind) {
        template(spec, template_kind);
    } else if kind == REVISION_KIND {
        spec.rule("self == oldSelf", "a revision cannot be changed: edit the blueprint or its templates");
    } else if kind == RELEASE_KIND {
        spec.rule("self == oldSelf", "a Release cannot be changed");
    } else if kind == "Deliverable" {
        follow(spec.at("follow"));
    } else if kind == "Runnable" {
        spec.at("runTemplateRef.name").set("minLength", 1);
        retention(spec.at("retentionPolicy"));
    } else if kind == "Workload" {
        for env in ["env", "build.env"] {
            for source in ["configMapKeyRef", "secretKeyRef"] {
                spec.at(&format!("{env}.[].valueFrom.{source}")).set("required", ["key"]);
            }
        }
    }
}

fn blueprint(mut spec: SchemaNode, owner: OwnerKind) {
    let selects = ["selector", "selectorMatchExpressions", "selectorMatchFields"].map(filled).join(" || ");
    let advice = "give at least one of selector, selectorMatchExpressions and selectorMatchFields";
    if owner == OwnerKind::WORKLOAD {
        spec.rule(format!("{selects} || has(self.defines)"), format!("{advice}, or else defines")).rule(
            format!("!(has(self.defines) && has(self.rollout) && ({selects}))"),
            "a rollout is for one kind of owner: remove the selector from a chain that defines a kind",
        );
        defines(&mut spec);
    } else {
        spec.rule(selects, advice).drop_field("defines");
    }
    terms(spec.at("selectorMatchExpressions"));
    owner_field_terms(spec.at("selectorMatchFields"), owner);
    params(spec.at("params"));
    rollout(spec.at("rollout"));
    spec.at("release.resource").set("minLength", 1).set("maxLength", MAX_NAME);
    spec.at("outputs").set("maxProperties", MAX_OUTPUTS);
    unique_names(&mut spec.at("variables"));
    let mut reads = spec.at("reads");
    unique_names(&mut reads);
    reads.at("[]").rule(
        "has(self.objectName) != (has(self.matchLabels) || has(self.matchExpressions))",
        "give exactly one of objectName and matchLabels, or else matchExpressions",
    );
    terms(reads.at("[].matchExpressions"));

    let mut resources = spec.at("resources");
    resources
        .set("maxItems", MAX_RESOURCES)
        .rule(distinct("self.map(r, r.name)"), "two resources have the same name: rename one");
    let sorts: &[_] = if owner == OwnerKind::WORKLOAD { &[SOURCES, IMAGES, CONFIGS] } else { &[SOURCES, CONFIGS] };
    if owner == OwnerKind::WORKLOAD {
        for (inputs, kind) in sorts {
            resources.rule(
                // The names are gathered once. Kubernetes 1.29 cannot size such a list unless it is bound like this.
                format!(
                    "[self.map(p, has(p.templateRef) && p.templateRef.kind == '{kind}', p.name)].all(names, \
                     self.all(r, !has(r.{inputs}) || r.{inputs}.all(i, i.resource in names)))"
                ),
                format!("each entry of {inputs} must name a resource of this supply chain whose template is a {kind}"),
            );
        }
    }
    resource(resources.at("[]"), owner, sorts);
}

fn defines(spec: &mut SchemaNode) {
    const MAX_LABEL: usize = 63;
    const LOWER_CASE: &str = "^[a-z]([-a-z0-9]*[a-z0-9])?$";
    spec.rule(
        "!has(self.defines) || !has(self.defines.scope) || self.defines.scope != 'Cluster' || \
         has(self.serviceAccountRef) && has(self.serviceAccountRef.__namespace__)",
        "a Cluster kind needs a serviceAccountRef with a namespace, since its instances have none",
    );
    let mut defines = spec.at("defines");
    let names = [
        ("kind", "begin with a capital, and use letters and digits, as in WebApp", "^[A-Z][A-Za-z0-9]*$"),
        ("group", "give a domain in lower case, such as apps.example.com", r"^[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)+$"),
        ("version", "give a version such as v1alpha1", LOWER_CASE),
        ("plural", "use lower case, as in webapps", LOWER_CASE),
    ];
    for (field, hint, pattern) in names {
        defines.at(field).set("maxLength", MAX_LABEL).set("pattern", pattern_with_hint(hint, pattern));
    }
    for (field, default) in [("group", DEFAULT_GROUP), ("version", DEFAULT_VERSION), ("scope", "Namespaced")] {
        defines.at(field).set("default", default);
    }
    defines.at("group").rule(format!("self != '{GROUP}'"), "this group is Platen's own: use another");
    defines.rule(
        "[self.kind, self.group, self.version, self.scope, has(self.plural) ? self.plural : ''] == \
         [oldSelf.kind, oldSelf.group, oldSelf.version, oldSelf.scope, has(oldSelf.plural) ? oldSelf.plural : '']",
        "kind, group, version, plural and scope cannot change: define the new kind in another chain",
    );
}

fn rollout(mut rollout: SchemaNode) {
    unique_names(&mut rollout.at("waves"));
    rollout.at("waves.[].name").set("minLength", 1).set("maxLength", 63);
    terms(rollout.at("waves.[].selector.matchExpressions"));
    for field in ["timeout", "quietPeriod", "waves.[].soak"] {
        duration(rollout.at(field));
    }
}

fn follow(mut follow: SchemaNode) {
    follow
        .rule("has(self.workload) != has(self.deliverable)", "give exactly one of workload and deliverable")
        .rule("!has(self.kind) || has(self.workload)", "kind goes beside workload");
    let name = pattern_with_hint("give the name of an object", "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$");
    for field in ["workload", "deliverable", "namespace", "kubeconfigSecret"] {
        follow.at(field).set("maxLength", MAX_NAME).set("pattern", &name);
    }
    let kind = pattern_with_hint("give a kind such as WebApp", r"^[A-Z][A-Za-z0-9]{0,62}(\.[-.a-z0-9]{1,63})?$");
    follow.at("kind").set("pattern", kind);
    for field in ["soak", "timeout"] {
        duration(follow.at(field));
    }
}

fn duration(mut field: SchemaNode) {
    let hint = "give a duration such as 500ms, 90s, 15m, 2h or 1d";
    field.set("pattern", pattern_with_hint(hint, "^([0-9]{1,5}(ms|s|m|h|d))+$"));
}

type InputSort = (&'static str, TemplateKind);
const SOURCES: InputSort = ("sources", TemplateKind::Source);
const IMAGES: InputSort = ("images", TemplateKind::Image);
const CONFIGS: InputSort = ("configs", TemplateKind::Config);

fn resource(mut resource: SchemaNode, owner: OwnerKind, sorts: &[InputSort]) {
    resource.at("name").set("maxLength", MAX_NAME);
    params(resource.at("params"));
    inline_template(&mut resource);
    unique_names(&mut resource.at("inputs"));
    resource.at("dependsOn").set("maxItems", MAX_INPUTS);
    // The server prices a choice by its dearest branch, and `||` by the sum; `==` by the text, and `in` by the list.
    let mut is_an_input = String::from("false");
    for (inputs, kind) in sorts {
        resource.at(inputs).set("maxItems", MAX_INPUTS);
        for field in ["name", "resource"] {
            resource.at(&format!("{inputs}.[].{field}")).set("maxLength", MAX_NAME);
        }
        is_an_input = format!(
            "self.templateRef.kind == '{kind}' ? has(self.{inputs}) && self.{inputs}.exists(i, o.passThrough in [i.name]) : {is_an_input}"
        );
    }
    resource.rule(
        format!(
            "!has(self.templateRef) || !has(self.templateRef.options) || \
             self.templateRef.options.all(o, !({}) || ({is_an_input}))",
            filled_in("o", "passThrough")
        ),
        "passThrough must be the name of one of this resource's inputs, of the sort that its template kind outputs",
    );

    let mut kinds = vec![TemplateKind::Plain];
    kinds.extend(sorts.iter().map(|(_, kind)| kind));
    if owner == OwnerKind::WORKLOAD {
        resource.drop_field("deployment");
    } else {
        kinds.push(TemplateKind::Deployment);
        resource.drop_field("images");
        let is_other = "!has(self.templateRef) || self.templateRef.kind != 'ClusterDeploymentTemplate'";
        resource
            .rule(
                format!("{is_other} || has(self.deployment)"),
                "a ClusterDeploymentTemplate resource needs deployment: name the resource whose source it deploys",
            )
            .rule(
                format!("{is_other} || !({})", filled("configs")),
                "a ClusterDeploymentTemplate resource cannot read configs: remove them",
            );
    }
    resource.at("templateRef.kind").set("enum", kinds);
    template_ref(resource.at("templateRef"), owner);
}

fn inline_template(resource: &mut SchemaNode) {
    let beside_an_object = ["healthRule", "outputs", "lifecycle", "concurrency", "retentionPolicy"];
    resource.rule("has(self.templateRef) != has(self.object)", "give exactly one of templateRef and object").rule(
        format!("has(self.object) || !({})", beside_an_object.map(|field| format!("has(self.{field})")).join(" || ")),
        "healthRule, outputs, lifecycle, concurrency and retentionPolicy go beside object, or in the template",
    );
    health_and_runs(resource);
}

fn template_ref(mut reference: SchemaNode, owner: OwnerKind) {
    reference.rule(one_of_two("name", "options"), "give exactly one of name and options");
    reference.at("name").set("maxLength", MAX_NAME);
    let mut options = reference.at("options");
    options
        .set("maxItems", MAX_OPTIONS)
        .rule("size(self) != 1", "give at least two options, or name the template directly")
        .rule(
            distinct(&format!("self.map(o, {}, o.name)", filled_in("o", "name"))),
            "two options name the same template: merge their selectors",
        )
        .rule(
            distinct(&format!("self.map(o, {})", comparable_selector())),
            "two options have the same selector, so neither could ever win: change one",
        )
        .rule(
            format!("size(self.filter(o, {})) <= 1", filled_in("o", "passThrough")),
            "only one option can be a passThrough",
        );
    let mut option = options.at("[]");
    option.rule(one_of_two("name", "passThrough"), "give exactly one of name and passThrough");
    for field in ["name", "passThrough"] {
        option.at(field).set("maxLength", MAX_NAME);
    }
    terms(option.at("selector.matchExpressions"));
    owner_field_terms(option.at("selector.matchFields"), owner);
}

/// A rule that no two entries of a list are equal. The server looks up the schema for each field that a rule reads, so
/// the list is made once, and only plain values are compared.
fn distinct(list: &str) -> String {
    format!("[{list}].all(list, list.all(a, list.exists_one(b, [a] == [b])))")
}

/// The selector of the option `o`, after plain values that tell most selectors apart at less cost.
fn comparable_selector() -> String {
    let terms = |field: &str| {
        let term = "[dyn(t.key), has(t.values) ? dyn(t.values) : dyn(0)]";
        format!("has(o.selector.{field}) ? dyn(o.selector.{field}.map(t, {term})) : dyn(0)")
    };
    let labels = "has(o.selector.matchLabels) ? dyn(o.selector.matchLabels) : dyn(0)";
    format!("[{labels}, {}, {}, dyn(o.selector)]", terms("matchExpressions"), terms("matchFields"))
}

fn unique_names(list: &mut SchemaNode) {
    list.set("maxItems", MAX_INPUTS).set("x-kubernetes-list-type", "map").set("x-kubernetes-list-map-keys", ["name"]);
}

/// CEL cannot name a field that has no type, but it can count it.
const HAS_ONE_SOURCE: &str = "size(dyn(self)) - (has(self.description) ? 1 : 0) - (has(self.schema) ? 1 : 0) \
                              in (has(self.required) && !self.required ? [2, 3] : [2])";

fn params(mut params: SchemaNode) {
    params.set("maxItems", MAX_PARAMS).at("[]").rule(
        HAS_ONE_SOURCE,
        "give exactly one of value (which owners cannot override) and default (which they can), \
         or else required: true or false",
    );
}

fn terms(mut terms: SchemaNode) {
    terms.set("maxItems", MAX_TERMS).at("[]").rule(
        format!("(self.operator in ['In', 'NotIn']) == ({})", filled("values")),
        "In and NotIn need values; Exists and DoesNotExist take none",
    );
}

fn owner_field_terms(mut fields: SchemaNode, owner: OwnerKind) {
    let (leaves, trees, listed) = if owner == OwnerKind::WORKLOAD {
        (
            "image|build|serviceAccountName",
            r"params|env|build\.env|resources|serviceClaims",
            "source, image, build, env, params, resources, serviceClaims or serviceAccountName",
        )
    } else {
        ("serviceAccountName", "params", "source, params or serviceAccountName")
    };
    let source = r"source(\.(image|subPath|git(\.(url|ref(\.(branch|tag|commit))?))?))?";
    let pattern = format!(r"^\{{?\.?((metadata|spec\.({trees}))([.\[].*)?|spec\.({leaves}|{source}))\}}?$");
    // In CEL this would cost more than the server allows.
    let hint = format!("use a path under metadata, or a field of spec: {listed}");
    fields.at("[].key").set("maxLength", MAX_FIELD_KEY).set("pattern", pattern_with_hint(&hint, &pattern));
    terms(fields);
}

fn template(mut spec: SchemaNode, kind: TemplateKind) {
    for syntax in ["template", "cel"] {
        // `metadata` has no type, since one tag may supply the whole of it.
        let metadata = json!({
            "description": "The stamped object's metadata. Platen adds its namespace, its owner and labels of its own.",
            "x-kubernetes-preserve-unknown-fields": true,
            "properties": { "namespace": {
                "description": "Unset, the owner's namespace. Another needs a blueprint with `crossNamespace`.",
                "type": "string",
            } },
        });
        spec.at(syntax).set("properties", json!({ "metadata": metadata }));
    }
    spec.rule(
        format!("[has(self.template), has(self.cel), {}].exists_one(x, x)", filled("ytt")),
        "give exactly one of template and ytt, or else cel",
    );
    if kind == TemplateKind::Run {
        return;
    }
    spec.at("lifecycle").set("default", "mutable");
    spec.at("params.[]").rule(HAS_ONE_SOURCE, "give a default, or else required: true or false");
    if kind == TemplateKind::Deployment {
        spec.rule(
            format!("!(has(self.observedCompletion) && {})", filled("observedMatches")),
            "give only one of observedCompletion and observedMatches",
        );
    }
    health_and_runs(&mut spec);
}

/// The rules that a template shares with a resource that has an `object`.
fn health_and_runs(spec: &mut SchemaNode) {
    spec.at("outputs").set("maxProperties", MAX_INPUTS);
    spec.rule(
        "!has(self.retentionPolicy) || has(self.healthRule) || has(self.lifecycle) && self.lifecycle != 'mutable'",
        "retentionPolicy is for runs: set lifecycle to immutable or tekton, or remove it",
    )
    .rule(
        "!has(self.concurrency) || has(self.lifecycle) && self.lifecycle != 'mutable'",
        "concurrency is for runs: set lifecycle to immutable or tekton, or remove it",
    );
    spec.at("healthRule").rule(
        format!(
            "[has(self.alwaysHealthy), has(self.multiMatch), has(self.builtin), has(self.cel), {}].exists_one(x, x)",
            filled("singleConditionType")
        ),
        "give exactly one of alwaysHealthy, singleConditionType and multiMatch, or else builtin or cel",
    );
    for side in ["healthy", "unhealthy"] {
        let mut side = spec.at(&format!("healthRule.multiMatch.{side}"));
        side.rule(
            format!("{} || {}", filled("matchConditions"), filled("matchFields")),
            "give at least one term in matchConditions or matchFields",
        );
        terms(side.at("matchFields"));
    }
    retention(spec.at("retentionPolicy"));
}

fn retention(mut policy: SchemaNode) {
    policy.at("rules").set("maxItems", MAX_TERMS);
    terms(policy.at("rules.[].selector.matchExpressions"));
    for age in ["maxAge", "rules.[].maxAge"] {
        policy.at(age).rule("self.matches('^([0-9]+[smhd])+$')", "give an age such as 90s, 15m, 72h or 30d");
    }
}

/// A pattern has no message, but the server quotes it. Repeated zero times, the hint matches nothing.
fn pattern_with_hint(hint: &str, pattern: &str) -> String {
    format!("({hint}){{0}}{pattern}")
}

/// The hint of a pattern that was made by `pattern_with_hint`.
pub fn pattern_hint(pattern: &str) -> &str {
    pattern.strip_prefix('(').and_then(|rest| rest.split_once("){0}")).map_or(pattern, |(hint, _)| hint)
}

fn filled(field: &str) -> String {
    filled_in("self", field)
}

/// An empty string or list counts as unset, as it does for Go clients.
fn filled_in(parent: &str, field: &str) -> String {
    format!("has({parent}.{field}) && size({parent}.{field}) > 0")
}

fn one_of_two(first: &str, second: &str) -> String {
    format!("({}) != ({})", filled(first), filled(second))
}

/// A place in a schema.
struct SchemaNode<'a>(&'a mut Value);

impl SchemaNode<'_> {
    /// The schema at a dotted path, in which `[]` stands for a list's items.
    fn at(&mut self, path: &str) -> SchemaNode<'_> {
        SchemaNode(path.split('.').fold(&mut *self.0, |schema, step| match step {
            "[]" => &mut schema["items"],
            field => &mut schema["properties"][field],
        }))
    }

    fn set(&mut self, keyword: &str, value: impl serde::Serialize) -> &mut Self {
        self.0[keyword] = json!(value);
        self
    }

    fn rule(&mut self, rule: impl Into<String>, message: impl Into<String>) -> &mut Self {
        let rule = json!({ "rule": rule.into(), "message": message.into() });
        match &mut self.0["x-kubernetes-validations"] {
            Value::Array(rules) => rules.push(rule),
            none => *none = json!([rule]),
        }
        self
    }

    fn drop_field(&mut self, field: &str) {
        if let Value::Object(fields) = &mut self.0["properties"] {
            fields.remove(field);
        }
    }
}
