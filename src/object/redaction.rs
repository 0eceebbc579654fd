//! Keeps Secret data out of text that Platen did not write, such as the errors of ytt and of the API server.

use base64::prelude::*;
use serde_json::Value;

use super::{MASKED, Tracked};

/// Values to hide, in each form in which an error may quote them. `None` until there is a Secret at all.
#[derive(Clone, Debug, Default)]
pub struct Redaction(Option<Vec<String>>);

impl Redaction {
    /// What is made from values that this has learnt is as secret as they are.
    pub fn track<T>(&self, derived: T) -> Tracked<T> {
        Tracked::new(derived, self.0.is_some())
    }

    pub fn is_active(&self) -> bool {
        self.0.is_some()
    }

    /// Takes note of a value that goes into a rendering, and gives it up for that.
    pub fn learn<'v>(&mut self, input: Tracked<&'v Value>) -> &'v Value {
        if input.is_secret() {
            self.add(input.expose());
        }
        input.expose()
    }

    pub fn join(&mut self, other: Self) {
        other.0.into_iter().for_each(|forms| self.0.get_or_insert_default().extend(forms));
    }

    /// Hides every scalar within `value`.
    pub fn add(&mut self, value: &Value) {
        let forms = self.0.get_or_insert_default();
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add(field)),
            Value::String(text) => {
                let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                for text in decoded.iter().chain([text]) {
                    let quoted = Value::from(text.as_str()).to_string();
                    forms.extend([text.clone(), quoted[1..quoted.len() - 1].into(), BASE64_STANDARD.encode(text)]);
                }
            }
            Value::Null => {}
            scalar => forms.push(scalar.to_string()),
        }
    }

    /// Hides the scalars of `value` that `public` does not have in the same place.
    pub fn add_difference(&mut self, value: &Value, public: &Value) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| self.add_difference(field, &public[name])),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.add_difference(item, &public[index]))
            }
            scalar if scalar != public => self.add(scalar),
            _ => {}
        }
    }

    /// The values that show in `text`.
    pub fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let forms = self.0.iter().flatten().map(String::as_str).filter(|form| !form.is_empty());
        forms.filter(|form| text.match_indices(form).any(|(start, _)| stands_out(text, start, form)))
    }

    pub fn apply(&self, text: &str) -> String {
        let Some(forms) = &self.0 else { return text.into() };
        // The server prints a mistyped value after this, in Go's syntax, which no search would find.
        const DUMP: &str = ", got ";
        let lines = text.lines().map(|line| match line.split_once(DUMP) {
            Some((before, _)) => [before, DUMP, MASKED].concat(),
            None => line.into(),
        });
        let text = if text.contains(DUMP) { lines.collect::<Vec<_>>().join("\n") } else { text.into() };
        let mut hidden = vec![false; text.len()];
        for form in forms.iter().filter(|form| !form.is_empty()) {
            for (start, _) in text.match_indices(form.as_str()).filter(|(start, _)| stands_out(&text, *start, form)) {
                hidden[start..start + form.len()].fill(true);
            }
        }
        let mut masked = String::new();
        for (index, c) in text.char_indices() {
            match (hidden[index], index > 0 && hidden[index - 1]) {
                (false, _) => masked.push(c),
                (true, false) => masked.push_str(MASKED),
                (true, true) => {}
            }
        }
        masked
    }
}

/// A very short value counts only as a whole word. Masked within words, the gaps would spell it out.
fn stands_out(text: &str, start: usize, form: &str) -> bool {
    let (before, after) = (&text[..start], &text[start + form.len()..]);
    form.len() >= 4 || !(before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_in_every_form() {
        let mut mask = Redaction::default();
        mask.add(&json!({ "data": { "a": "aHVudGVyMg==" }, "more": ["two\n\"lines\"", 4711, "e"] }));
        let text = r#"hunter2, aHVudGVyMg==, "two\n\"lines\"", 4711, e, the rest"#;
        assert_eq!(mask.apply(text), r#"<masked>, <masked>, "<masked>", <masked>, <masked>, the rest"#);
        assert_eq!(mask.apply(".data.a: expected string, got &{1.2e+07}"), ".data.a: expected string, got <masked>");
        assert_eq!(Redaction::default().apply("expected string, got 1"), "expected string, got 1");
    }
}
