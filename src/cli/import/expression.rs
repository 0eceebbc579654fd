//! Rewrites one of kro's expressions. All that needs no change stays as it was written.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::language::{CallSite, Expression, Outline, VariableSite};
use crate::object::choose;

/// What a name of kro's stands for.
#[derive(Clone)]
pub struct Binding {
    pub replacement: String,
    /// The variables of Platen's that the replacement reads.
    pub needs: &'static [&'static str],
    pub is_a_secret: bool,
}

pub type Bindings<'a> = BTreeMap<&'a str, Binding>;

/// A piece of a string in a template.
pub enum Piece<'a> {
    Text(&'a str),
    Expression(Expression),
}

/// kro has no escape: every `${` starts an expression.
pub fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("${") {
        let (expression, after) = Expression::until_brace(rest);
        pieces.extend([Piece::Text(before), Piece::Expression(expression)]);
        text = after;
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| !matches!(piece, Piece::Text("")));
    pieces
}

pub fn rewrite(expression: &Expression, bindings: &Bindings) -> Result<String, String> {
    let outline = expression.outline().map_err(|error| error.to_string())?;
    let source = expression.source();
    Rewriter { source, outline: &outline, bindings }.range(0..source.len())
}

/// The expression, in brackets unless it is plain that it needs none.
pub fn as_an_operand(source: &str) -> String {
    let source = source.trim();
    if source.contains("//") {
        format!("({source}\n)")
    } else if source.chars().all(|it| it.is_alphanumeric() || "._".contains(it)) {
        source.into()
    } else {
        format!("({source})")
    }
}

struct Rewriter<'a> {
    source: &'a str,
    outline: &'a Outline,
    bindings: &'a Bindings<'a>,
}

enum Site<'a> {
    Variable(&'a VariableSite),
    Call(&'a CallSite),
}

impl Rewriter<'_> {
    fn range(&self, range: Range<usize>) -> Result<String, String> {
        let calls = self.outline.calls.iter().map(|call| (call.span.start, Site::Call(call)));
        let variables = self.outline.variables.iter().map(|variable| (variable.start, Site::Variable(variable)));
        let mut sites = Vec::from_iter(calls.chain(variables).filter(|(start, _)| range.contains(start)));
        sites.sort_by_key(|(start, _)| *start);
        let mut rewritten = String::new();
        let mut done = range.start;
        for (start, site) in sites {
            let replaced = match site {
                _ if start < done => None,
                Site::Variable(variable) => Some(self.variable(variable)?),
                Site::Call(call) => self.call(call)?.map(|text| (text, call.span.end)),
            };
            if let Some((text, end)) = replaced {
                rewritten.extend([&self.source[done..start], &text]);
                done = end;
            }
        }
        Ok(rewritten + self.source.get(done..range.end).unwrap_or_default())
    }

    /// The replacement, and where in the source the text that it replaces ends.
    fn variable(&self, site: &VariableSite) -> Result<(String, usize), String> {
        let names = Vec::from_iter(site.names.iter().map(String::as_str));
        let end_of =
            |index: usize| site.ends.get(index).copied().ok_or_else(|| format!("[{}] cannot be read", names.join(".")));
        let (replacement, needs, end): (&str, &[&str], _) = match names[..] {
            ["schema", "status", ..] => return Err("a chain does not see the status of its instance".into()),
            ["schema", "spec", ref rest @ ..]
                if !(self.source[site.start..end_of(1)?].contains('?') || (site.is_tested && rest.is_empty())) =>
            {
                ("params", &["params"], end_of(1)?)
            }
            ["schema", ..] => ("owner", &["owner"], end_of(0)?),
            ["runtime", ..] => return Err("a chain has no conditions of its own: report this in an output".into()),
            [name, ..] if let Some(binding) = self.bindings.get(name) => {
                (&binding.replacement, binding.needs, end_of(0)?)
            }
            _ => {
                let known = self.bindings.keys().copied().chain(["schema"]);
                return Err(format!("[{}] cannot be read here: {}", names[0], choose(names[0], known)));
            }
        };
        if let Some(taken) = needs.iter().find(|name| self.outline.bound.iter().any(|bound| bound == **name)) {
            return Err(format!("it gives the name [{taken}] to something, and a chain needs that name: rename it"));
        }
        let is_secret_data =
            self.bindings.get(names[0]).is_some_and(|it| it.is_a_secret) && names.get(1) == Some(&"data");
        match names.len() {
            _ if !is_secret_data || (site.is_tested && names.len() <= 3) => Ok((replacement.into(), end)),
            // kro gives a Secret's value as bytes, and a chain as the base64 in which it is stored.
            3.. if !site.is_optional => {
                Ok((format!("base64.decode({replacement}{})", &self.source[end..end_of(2)?]), end_of(2)?))
            }
            2 if self.source.trim().len() == end_of(1)? - site.start => Ok((replacement.into(), end)),
            _ => Err("a chain reads a Secret's data as base64, and not as bytes: name the key plainly, as in data.KEY"
                .into()),
        }
    }

    /// `None` for a function that means the same in a chain.
    fn call(&self, call: &CallSite) -> Result<Option<String>, String> {
        const REWRITTEN: [&str; 4] = ["omit", "hash.sha256", "json.marshal", "json.unmarshal"];
        if !(REWRITTEN.contains(&&*call.name) || (call.name.starts_with("lists.") && call.name.ends_with("AtIndex"))) {
            return Ok(None);
        }
        let arguments = call.arguments.iter().map(|range| self.range(range.clone())).collect::<Result<Vec<_>, _>>()?;
        let operands = Vec::from_iter(arguments.iter().map(|argument| as_an_operand(argument)));
        let before = |list: &str, index: &str| format!("{list}.slice(0, {index})");
        let from = |list: &str, index: &str| format!("{list}.slice({index}, size({list}))");
        Ok(Some(match (&*call.name, &arguments[..], &operands[..]) {
            ("omit", [], _) => "optional.none()".into(),
            ("hash.sha256", [text], _) => format!("hex.decode(hash.sha256({text}))"),
            ("json.marshal", [value], _) => format!("json.encodeEscaped({value})"),
            ("json.unmarshal", _, _) if self.outline.divides => {
                return Err(
                    "json.unmarshal gives only doubles and json.decode gives ints too, which divide differently".into(),
                );
            }
            ("json.unmarshal", [text], _) => format!("json.decode({text})"),
            ("lists.setAtIndex", _, [list, index, value]) => {
                format!("({} + [{value}] + {})", before(list, index), from(list, &format!("{index} + 1")))
            }
            ("lists.insertAtIndex", _, [list, index, value]) => {
                format!("({} + [{value}] + {})", before(list, index), from(list, index))
            }
            ("lists.removeAtIndex", _, [list, index]) => {
                format!("({} + {})", before(list, index), from(list, &format!("{index} + 1")))
            }
            (name, ..) => return Err(format!("[{name}] cannot be called with these arguments")),
        }))
    }
}
