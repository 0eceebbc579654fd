//! Rewrites the values in which kro has expressions: a template's, a condition, and a field of the status.

use json_patch::jsonptr::Token;
use serde_json::{Value, json};

use super::ImportError;
use super::expression::{Bindings, Piece, as_an_operand, pieces, rewrite};

/// The value with each of its expressions rewritten, for an `object` or a read.
pub fn template(value: &Value, bindings: &Bindings, at: &str) -> Result<Value, ImportError> {
    match value {
        Value::String(text) => {
            let all = pieces(text);
            let piece = |(index, piece): (usize, &Piece)| match piece {
                // In a chain, a dollar before an expression would escape it.
                Piece::Text(text)
                    if index + 1 < all.len()
                        && let Some(start) = text.strip_suffix('$') =>
                {
                    let kept = start.trim_end_matches('$');
                    Ok(format!("{kept}${{\"{}\"}}", &text[kept.len()..]))
                }
                Piece::Text(text) => Ok(text.to_string()),
                Piece::Expression(expression) => rewrite(expression, bindings).map(|source| format!("${{{source}}}")),
            };
            all.iter()
                .enumerate()
                .map(piece)
                .collect::<Result<String, _>>()
                .map(Value::from)
                .map_err(|cause| ImportError::new(at, cause))
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| template(item, bindings, &format!("{at}/{index}"))).collect()
        }
        Value::Object(fields) => {
            // kro takes a key as it stands.
            let field = |(key, field): (&String, _)| {
                Ok((key.replace("${", "$${"), template(field, bindings, &within(at, key))?))
            };
            fields.iter().map(field).collect()
        }
        other => Ok(other.clone()),
    }
}

/// One expression that gives the whole value.
pub fn as_one_expression(value: &Value, bindings: &Bindings, at: &str) -> Result<String, ImportError> {
    let joined = |parts: Result<Vec<String>, ImportError>| parts.map(|parts| parts.join(", "));
    match value {
        Value::String(text) if text.contains("${") => {
            let all = pieces(text);
            let piece = |piece: &Piece| match piece {
                Piece::Text(text) => Ok(json!(text).to_string()),
                Piece::Expression(only) if all.len() == 1 => rewrite(only, bindings).map(|source| source.trim().into()),
                Piece::Expression(expression) => rewrite(expression, bindings).map(|source| as_an_operand(&source)),
            };
            let parts = all.iter().map(piece).collect::<Result<Vec<_>, _>>();
            parts.map(|parts| parts.join(" + ")).map_err(|cause| ImportError::new(at, cause))
        }
        Value::Array(items) => {
            let item = |(index, item)| as_one_expression(item, bindings, &format!("{at}/{index}"));
            Ok(format!("[{}]", joined(items.iter().enumerate().map(item).collect())?))
        }
        Value::Object(fields) => {
            let entry = |(key, field): (&String, _)| {
                Ok(format!("{}: {}", json!(key), as_one_expression(field, bindings, &within(at, key))?))
            };
            Ok(format!("{{{}}}", joined(fields.iter().map(entry).collect())?))
        }
        constant => Ok(constant.to_string()),
    }
}

/// The expression that holds when all of these do. It is absent if there are none.
pub fn all_of(conditions: &[String], bindings: &Bindings, at: &str) -> Result<Option<String>, ImportError> {
    let condition = |(index, text): (usize, &String)| {
        let source = standalone(text, bindings, &format!("{at}/{index}"))?;
        let binds_loosely =
            source.contains("||") || source.contains(" ? ") || source.contains(':') || source.contains("//");
        Ok(if conditions.len() > 1 && binds_loosely { as_an_operand(&source) } else { source })
    };
    let all = conditions.iter().enumerate().map(condition).collect::<Result<Vec<_>, _>>()?;
    Ok((!all.is_empty()).then(|| all.join(" && ")))
}

pub fn standalone(text: &str, bindings: &Bindings, at: &str) -> Result<String, ImportError> {
    match &pieces(text.trim())[..] {
        [Piece::Expression(_)] => as_one_expression(&text.trim().into(), bindings, at),
        _ => Err(ImportError::new(at, "it has to be one ${expression}")),
    }
}

/// Each use of a variable in the value's expressions: its name, and then its fields.
pub fn variables_in(value: &Value) -> Vec<Vec<String>> {
    let of_piece = |piece: Piece| match piece {
        Piece::Text(_) => Vec::new(),
        Piece::Expression(it) => {
            it.references().iter().map(|used| used.names.iter().map(ToString::to_string).collect()).collect()
        }
    };
    match value {
        Value::String(text) => pieces(text).into_iter().flat_map(of_piece).collect(),
        Value::Array(items) => items.iter().flat_map(variables_in).collect(),
        Value::Object(fields) => fields.values().flat_map(variables_in).collect(),
        _ => Vec::new(),
    }
}

pub fn within(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", Token::new(key).encoded())
}
