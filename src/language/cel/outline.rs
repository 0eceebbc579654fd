//! Where an expression's variables and calls stand in its source, for a program that rewrites it.

use std::ops::Range;

use super::ast::{Expr, ExprKind};
use super::lex::{self, Token};
use super::references::references;

pub struct Outline {
    pub variables: Vec<VariableSite>,
    pub calls: Vec<CallSite>,
    /// The names that macros bind.
    pub bound: Vec<String>,
    pub divides: bool,
}

/// One use of a variable, as far down as it names fields.
pub struct VariableSite {
    /// The variable, and then its fields.
    pub names: Vec<String>,
    pub start: usize,
    /// Where each of the names ends.
    pub ends: Vec<usize>,
    /// Whether a `?` stands before one of the fields.
    pub is_optional: bool,
    /// Whether `has` asks about the last field.
    pub is_tested: bool,
}

/// One call of a function that is no method.
pub struct CallSite {
    /// The name has its package, as in `hash.sha256`.
    pub name: String,
    pub span: Range<usize>,
    pub arguments: Vec<Range<usize>>,
}

type Tokens<'a> = [(Token<'a>, usize)];

impl Outline {
    pub(super) fn of(source: &str, tree: &Expr) -> Self {
        let tokens = lex::tokens(source, false).map(|(tokens, _)| tokens).unwrap_or_default();
        let variables = references(tree).into_iter().map(|reference| {
            let first = tokens.partition_point(|(_, offset)| *offset < reference.offset);
            let (ends, is_optional) = ends_of_names(source, &tokens[first..], reference.names.len());
            let is_tested = !is_optional && reference.needed < reference.names.len();
            let names = reference.names.into_iter().map(String::from).collect();
            VariableSite { names, start: reference.offset, ends, is_optional, is_tested }
        });
        let mut bound = Vec::new();
        let mut pending = vec![tree];
        while let Some(node) = pending.pop() {
            if let ExprKind::Macro { names, .. } = &*node.kind {
                bound.extend(names.iter().map(ToString::to_string));
            }
            pending.extend(node.kind.children());
        }
        Self {
            variables: variables.collect(),
            calls: (0..tokens.len()).filter_map(|first| call_at(&tokens, first)).collect(),
            bound,
            divides: tokens.iter().any(|(token, _)| matches!(token, Token::Sign("/"))),
        }
    }
}

/// The ends of the first `count` names among the tokens, and whether a `?` comes before the last.
fn ends_of_names(source: &str, tokens: &Tokens, count: usize) -> (Vec<usize>, bool) {
    let mut ends = Vec::new();
    let mut is_optional = false;
    for pair in tokens.windows(2) {
        match pair[0].0 {
            _ if ends.len() == count => break,
            Token::Sign("?") => is_optional = true,
            Token::Word(_) | Token::Quoted(_) | Token::Sign("]") => ends.push(source[..pair[1].1].trim_end().len()),
            _ => {}
        }
    }
    (ends, is_optional)
}

fn call_at(tokens: &Tokens, first: usize) -> Option<CallSite> {
    use Token::{Sign, Word};
    if matches!(tokens[..first].last(), Some((Sign("."), _))) {
        return None;
    }
    let (name, opening) = match tokens[first..] {
        [(Word(name), _), (Sign("("), _), ..] => (name.into(), first + 1),
        [(Word(package), _), (Sign("."), _), (Word(name), _), (Sign("("), _), ..] => {
            (format!("{package}.{name}"), first + 3)
        }
        _ => return None,
    };
    let mut arguments = Vec::new();
    let mut depth = 0;
    let mut start = tokens.get(opening + 1)?.1;
    for (index, (token, offset)) in tokens.iter().enumerate().skip(opening) {
        match token {
            Sign("(" | "[" | "{") => depth += 1,
            Sign(")") if depth == 1 => {
                arguments.extend((start < *offset).then_some(start..*offset));
                return Some(CallSite { name, span: tokens[first].1..offset + 1, arguments });
            }
            Sign(")" | "]" | "}") => depth -= 1,
            Sign(",") if depth == 1 => arguments.push(std::mem::replace(&mut start, tokens.get(index + 1)?.1)..*offset),
            _ => {}
        }
    }
    None
}
