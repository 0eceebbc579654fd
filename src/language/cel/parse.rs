//! Tokens to a tree.

use super::ast::{Expr, ExprKind};
use super::functions::{self, Pattern};
use super::lex::Token;
use super::macros::Macro;
use super::operators::BinaryOperator;
use super::value::Val;
use super::{Budget, Fault, Located};

const MAX_HEIGHT: usize = 100;
/// The binary operators, from the loosest to the tightest.
const BINARY: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">=", "in"], &["+", "-"], &["*", "/", "%"]];
const RESERVED: [&str; 18] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "package",
    "return",
    "var",
    "void",
    "while",
];

type Parsed<T = Expr> = Result<T, Located>;

pub fn parse(mut tokens: Vec<(Token<'_>, usize)>) -> Parsed {
    tokens.reverse();
    let mut parser = Parser { tokens, nesting: 0, patterns: Budget::default() };
    let tree = parser.expression()?;
    if matches!(parser.peek(), Token::End) { Ok(tree) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    /// The next one is last. `End` is never taken.
    tokens: Vec<(Token<'a>, usize)>,
    nesting: usize,
    /// This pays for compiling the literal patterns. One that it does not cover is paid for at each evaluation.
    patterns: Budget,
}

fn too_deep(offset: usize) -> Located {
    Fault::invalid(format!("it is nested deeper than the limit of {MAX_HEIGHT} levels")).at(offset)
}

fn node(kind: ExprKind, offset: usize) -> Parsed {
    let height = 1 + kind.children().iter().map(|child| child.height).max().unwrap_or(0);
    if height > MAX_HEIGHT { Err(too_deep(offset)) } else { Ok(Expr { kind: Box::new(kind), offset, height }) }
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens.last().map_or(Token::End, |(token, _)| token.clone())
    }

    fn offset(&self) -> usize {
        self.tokens.last().map_or(0, |(_, offset)| *offset)
    }

    fn take(&mut self, wanted: &str) -> bool {
        self.tokens
            .pop_if(|(token, _)| matches!(token, Token::Sign(text) | Token::Word(text) if *text == wanted))
            .is_some()
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn expected(&self, what: &str) -> Located {
        Fault::invalid(format!("expected {what}")).at(self.offset())
    }

    fn expression(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_HEIGHT {
            return Err(too_deep(self.offset()));
        }
        let mut tree = self.binary(0)?;
        let offset = self.offset();
        if self.take("?") {
            let then = self.binary(0)?;
            self.expect(":")?;
            tree = node(ExprKind::Conditional { condition: tree, then, otherwise: self.expression()? }, offset)?;
        }
        self.nesting -= 1;
        Ok(tree)
    }

    /// Takes the operators of this level, and tighter ones.
    fn binary(&mut self, loosest: usize) -> Parsed {
        let mut left = self.unary()?;
        loop {
            let offset = self.offset();
            let mut signs =
                (loosest..BINARY.len()).flat_map(|level| BINARY[level].iter().map(move |sign| (level, *sign)));
            let Some((level, sign)) = signs.find(|(_, sign)| self.take(sign)) else { return Ok(left) };
            let right = self.binary(level + 1)?;
            let kind = match BinaryOperator::of(sign) {
                Some(operator) => ExprKind::Binary(operator, left, right),
                None => ExprKind::Logic { stops_at: sign == "||", left, right },
            };
            left = node(kind, offset)?;
        }
    }

    fn unary(&mut self) -> Parsed {
        let offset = self.offset();
        let mut count = |sign| std::iter::from_fn(|| self.take(sign).then_some(())).count();
        let nots = count("!");
        let minuses = count("-");
        // The least int has no positive twin, so a sign belongs to its number.
        let is_signed = minuses % 2 == 1 && matches!(self.peek(), Token::Int(_));
        let first = self.primary(is_signed)?;
        let mut tree = self.members(first)?;
        if minuses % 2 == 1 && !is_signed {
            tree = node(ExprKind::Negate(tree), offset)?;
        }
        if nots % 2 == 1 { node(ExprKind::Not(tree), offset) } else { Ok(tree) }
    }

    fn primary(&mut self, is_negative: bool) -> Parsed {
        self.take(".");
        let token = self.peek();
        let offset = self.offset();
        let no_value = self.expected("a value");
        self.tokens.pop_if(|(token, _)| !matches!(token, Token::End));
        let kind = match token {
            Token::Int(size) => {
                let int = i64::try_from(if is_negative { -i128::from(size) } else { size.into() });
                ExprKind::Literal(Val::Int(int.map_err(|_| Fault::invalid("this number is out of range").at(offset))?))
            }
            Token::Literal(value) => ExprKind::Literal(value),
            Token::Word(word @ ("true" | "false")) => ExprKind::Literal(Val::Bool(word == "true")),
            Token::Word("null") => ExprKind::Literal(Val::Null),
            Token::Word(word) if RESERVED.contains(&word) => return Err(no_value),
            Token::Word(word) if self.take("(") => {
                call(None, word, self.separated(")", Self::expression)?, offset, &mut self.patterns)?
            }
            Token::Word(word) => ExprKind::Name(word.into()),
            Token::Sign("(") => return self.expression().and_then(|inner| self.expect(")").map(|()| inner)),
            Token::Sign("[") => ExprKind::List(self.separated("]", Self::item)?),
            Token::Sign("{") => ExprKind::Map(self.separated("}", Self::entry)?),
            _ => return Err(no_value),
        };
        node(kind, offset)
    }

    fn item(&mut self) -> Parsed<(Expr, bool)> {
        let is_optional = self.take("?");
        Ok((self.expression()?, is_optional))
    }

    fn entry(&mut self) -> Parsed<(Expr, Expr, bool)> {
        let (key, is_optional) = self.item()?;
        self.expect(":")?;
        Ok((key, self.expression()?, is_optional))
    }

    fn separated<T>(&mut self, close: &str, one: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = Vec::new();
        while !self.take(close) {
            all.push(one(self)?);
            if !self.take(",") {
                return self.expect(close).map(|()| all);
            }
        }
        Ok(all)
    }

    fn members(&mut self, mut of: Expr) -> Parsed {
        loop {
            let offset = self.offset();
            if self.take("[") {
                let (key, is_optional) = self.item()?;
                self.expect("]")?;
                of = node(ExprKind::Member { of, key, is_optional }, offset)?;
            } else if self.take(".") {
                of = self.field_or_method(of)?;
            } else {
                return Ok(of);
            }
        }
    }

    fn field_or_method(&mut self, of: Expr) -> Parsed {
        let is_optional = self.take("?");
        let offset = self.offset();
        let (Token::Word(name) | Token::Quoted(name)) = self.peek() else {
            return Err(self.expected("a field's name"));
        };
        self.tokens.pop();
        let kind = if !is_optional && self.take("(") {
            call(Some(of), name, self.separated(")", Self::expression)?, offset, &mut self.patterns)?
        } else if let Some(of_protobuf) = protobuf_type(&of, name) {
            ExprKind::Literal(of_protobuf)
        } else {
            ExprKind::Member { of, key: node(ExprKind::Literal(Val::text(name)), offset)?, is_optional }
        };
        node(kind, offset)
    }
}

fn protobuf_type(package: &Expr, name: &str) -> Option<Val> {
    let ExprKind::Member { of, key, .. } = &*package.kind else { return None };
    match (of.as_name()?, key.as_text()?, name) {
        ("google", "protobuf", "Timestamp") => Some(Val::Type(Val::Timestamp(0).type_name())),
        ("google", "protobuf", "Duration") => Some(Val::Type(Val::Duration(0).type_name())),
        _ => None,
    }
}

fn call(
    receiver: Option<Expr>,
    name: &str,
    mut arguments: Vec<Expr>,
    offset: usize,
    budget: &mut Budget,
) -> Parsed<ExprKind> {
    let package = receiver.as_ref().and_then(Expr::as_name).filter(|package| functions::is_package(package));
    let qualified = package.map(|package| format!("{package}.{name}"));
    // A variable may have the name of a package.
    let (receiver, name) = match &qualified {
        Some(qualified) if functions::find(qualified, false).is_some() || !functions::is_method(name) => {
            (None, &**qualified)
        }
        _ => (receiver, name),
    };
    let is_method = receiver.is_some();
    arguments.splice(..0, receiver);
    if let Some(expanded) = Macro::expand(name, is_method, &mut arguments) {
        return expanded.map_err(|fault| fault.at(offset));
    }
    let Some(function) = functions::find(name, is_method) else {
        return Ok(ExprKind::UnknownCall { name: name.into(), is_method, arguments });
    };
    if let ("matches" | "find" | "findAll" | "regex.replace" | "regex.extract" | "regex.extractAll", Some(literal)) =
        (function.name, arguments.get_mut(1))
        && let Some(Ok(pattern)) = literal.as_text().map(|source| Pattern::new(source, budget))
    {
        *literal.kind = ExprKind::Literal(Val::Pattern(pattern));
    }
    Ok(ExprKind::Call { function, arguments })
}
