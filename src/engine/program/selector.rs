//! Selection: every term must match, and of several matches the one with most terms wins.

use std::fmt;

use serde_json::Value;

use crate::api::{FieldRequirement, LabelRequirement, LabelSelector, SelectorOperator};
use crate::language::{OwnerView, Path, PathError};
use crate::object::meta;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    labels: Vec<LabelRequirement>,
    fields: Vec<FieldTest>,
}

/// A field term with its path parsed.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldTest {
    pub path: Path,
    term: FieldRequirement,
}

impl FieldTest {
    pub fn new(term: &FieldRequirement) -> Self {
        Self { path: Path::parse(&term.key), term: term.clone() }
    }

    /// Takes what its path found. An absent field is not even `NotIn` anything.
    pub fn holds(&self, found: Result<&Value, PathError>) -> Result<bool, PathError> {
        match (found, self.term.operator) {
            (Ok(value), operator) => Ok(holds(operator, &self.term.values, value)),
            (Err(PathError::Empty(_)), operator) => Ok(operator == SelectorOperator::DoesNotExist),
            (Err(error), _) => Err(error),
        }
    }
}

impl Selector {
    pub fn new(labels: &LabelSelector, fields: &[FieldRequirement]) -> Self {
        let equalities = labels.match_labels.iter().map(|(key, value)| LabelRequirement {
            key: key.clone(),
            operator: SelectorOperator::In,
            values: vec![value.clone()],
        });
        Self {
            labels: equalities.chain(labels.match_expressions.iter().cloned()).collect(),
            fields: fields.iter().map(FieldTest::new).collect(),
        }
    }

    pub fn terms(&self) -> usize {
        self.labels.len() + self.fields.len()
    }

    pub fn allows_labels(&self, labels: &Value) -> bool {
        self.labels.iter().all(|term| holds(term.operator, &term.values, &labels[&term.key]))
    }

    /// A selector with no terms matches nothing.
    pub fn matches(&self, owner: &OwnerView) -> Result<bool, PathError> {
        if self.terms() == 0 || !self.allows_labels(meta::labels(owner.stored())) {
            return Ok(false);
        }
        for field in &self.fields {
            if !field.holds(owner.field(&field.path))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn path_error(&self) -> Option<&PathError> {
        self.fields.iter().find_map(|field| field.path.error())
    }

    /// Each term in words.
    pub fn describe(&self) -> Vec<String> {
        let labels = self.labels.iter().map(|term| Words("label", &term.key, term.operator, &term.values, None));
        let fields = self.fields.iter().map(|it| Words("field", &it.term.key, it.term.operator, &it.term.values, None));
        labels.chain(fields).map(|words| words.to_string()).collect()
    }

    /// Each term in words, with whether it holds for the owner.
    pub fn explain(&self, owner: &OwnerView) -> Vec<(String, bool)> {
        let labels = self.labels.iter().map(|term| {
            let value = &meta::labels(owner.stored())[&term.key];
            let words = Words("label", &term.key, term.operator, &term.values, Some(value));
            (words.to_string(), holds(term.operator, &term.values, value))
        });
        let fields = self.fields.iter().map(|field| {
            let value = owner.field(&field.path).unwrap_or(&Value::Null);
            let words = Words("field", &field.term.key, field.term.operator, &field.term.values, Some(value));
            (words.to_string(), field.holds(owner.field(&field.path)) == Ok(true))
        });
        labels.chain(fields).collect()
    }

    /// Whether both have the same terms, in any order, so that they tie for whatever either matches.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.terms() == other.terms()
            && self.labels.iter().all(|term| other.labels.contains(term))
            && self.fields.iter().all(|field| other.fields.contains(field))
    }

    /// Whether no owner can match both, as far as terms on the same key show.
    pub fn excludes(&self, other: &Self) -> bool {
        fn terms(selector: &Selector) -> impl Iterator<Item = ((bool, &str), SelectorOperator, &[String])> {
            let labels = selector.labels.iter().map(|term| ((true, &*term.key), term.operator, &*term.values));
            let fields = selector.fields.iter().map(|field| &field.term);
            labels.chain(fields.map(|term| ((false, term.key.trim_start_matches('.')), term.operator, &*term.values)))
        }
        terms(self).any(|(key, operator, values)| {
            terms(other).filter(|(other_key, ..)| *other_key == key).any(|(_, other_operator, other_values)| {
                let listed = values.iter().chain(other_values).map(|value| Value::from(value.as_str()));
                let mut candidates = listed.chain([Value::Null, Value::Bool(true)]);
                !candidates.any(|value| holds(operator, values, &value) && holds(other_operator, other_values, &value))
            })
        })
    }
}

/// The matching candidates with most terms. More than one is a tie.
pub fn best_matches<'a, T>(
    candidates: impl Iterator<Item = (T, &'a Selector)>,
    owner: &OwnerView,
) -> Result<Vec<T>, (T, PathError)> {
    let mut best = Vec::new();
    let mut most_terms = 0;
    for (candidate, selector) in candidates {
        match selector.matches(owner) {
            Err(error) => return Err((candidate, error)),
            Ok(true) if selector.terms() > most_terms => (best, most_terms) = (vec![candidate], selector.terms()),
            Ok(true) if selector.terms() == most_terms => best.push(candidate),
            Ok(_) => {}
        }
    }
    Ok(best)
}

/// A plain label selector, which with no terms matches everything.
pub fn matches_labels(selector: &LabelSelector, labels: &Value) -> bool {
    selector.match_labels.iter().all(|(key, value)| labels[key] == *value)
        && selector.match_expressions.iter().all(|term| holds(term.operator, &term.values, &labels[&term.key]))
}

fn holds(operator: SelectorOperator, values: &[String], value: &Value) -> bool {
    match operator {
        SelectorOperator::In => values.iter().any(|desired| value == desired),
        SelectorOperator::NotIn => !values.iter().any(|unwanted| value == unwanted),
        SelectorOperator::Exists => !value.is_null(),
        SelectorOperator::DoesNotExist => value.is_null(),
    }
}

struct Words<'a>(&'a str, &'a str, SelectorOperator, &'a [String], Option<&'a Value>);

impl fmt::Display for Words<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(sort, key, operator, values, actual) = self;
        match (operator, values) {
            (SelectorOperator::In, [value]) => write!(f, "{sort} {key} = {value}")?,
            (SelectorOperator::In, _) => write!(f, "{sort} {key} in ({})", values.join(", "))?,
            (SelectorOperator::NotIn, _) => write!(f, "{sort} {key} not in ({})", values.join(", "))?,
            (SelectorOperator::Exists, _) => write!(f, "{sort} {key} exists")?,
            (SelectorOperator::DoesNotExist, _) => write!(f, "{sort} {key} does not exist")?,
        }
        match actual {
            None => Ok(()),
            Some(Value::Null) => write!(f, " (it is not set)"),
            Some(Value::Array(_) | Value::Object(_)) => write!(f, " (it is set)"),
            Some(scalar) => write!(f, " (it is {scalar})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{OptionSelector, OwnerKind};
    use crate::testing::yaml;

    fn selector(text: &str) -> Selector {
        let parsed: OptionSelector = serde_json::from_value(yaml(text)).unwrap();
        Selector::new(&parsed.labels, &parsed.match_fields)
    }

    fn owner() -> OwnerView {
        let object = yaml("{metadata: {labels: {a: '1'}}, spec: {params: [{name: port, value: 80}, {name: b}]}}");
        OwnerView::new(OwnerKind::WORKLOAD, object)
    }

    #[test]
    fn field_terms_tell_an_unset_field_from_an_unknown_one() {
        let cases = [
            ("spec.image", "DoesNotExist", true),
            ("spec.image", "NotIn", true),
            ("spec.serviceAccountName", "Exists", true),
            ("spec.build", "Exists", true),
            ("spec.source.git.url", "DoesNotExist", true),
            ("spec.source.git.url", "NotIn", false),
            ("metadata.labels.a", "In", true),
            ("spec.params[0].value", "In", false),
            ("spec.params[0].value", "Exists", true),
        ];
        for (key, operator, expected) in cases {
            let selector =
                selector(&format!("matchFields: [{{key: '{key}', operator: {operator}, values: ['1', '80']}}]"));
            assert_eq!(selector.matches(&owner()), Ok(expected), "{key} {operator}");
        }
    }

    #[test]
    fn most_terms_win_and_equals_tie() {
        let selectors = [
            selector("{}"),
            selector("matchLabels: {a: '1'}"),
            selector("{matchLabels: {a: '1'}, matchExpressions: [{key: b, operator: NotIn, values: [x]}]}"),
            selector("{matchLabels: {a: '1'}, matchFields: [{key: spec.params, operator: Exists}]}"),
            selector("matchLabels: {a: '1', b: '1', c: '1'}"),
        ];
        let best = |count| best_matches(selectors[..count].iter().enumerate(), &owner()).unwrap();
        assert_eq!([best(1), best(2), best(3), best(5)], [vec![], vec![1], vec![2], vec![2, 3]]);
    }

    #[test]
    fn selectors_exclude_each_other_only_by_a_shared_key() {
        let web = selector("matchLabels: {type: web}");
        assert!(web.excludes(&selector("matchLabels: {type: job}")));
        assert!(web.excludes(&selector("matchExpressions: [{key: type, operator: DoesNotExist}]")));
        assert!(!web.excludes(&selector("matchExpressions: [{key: type, operator: NotIn, values: [job]}]")));
        assert!(!web.excludes(&selector("matchLabels: {team: a}")));
    }
}
