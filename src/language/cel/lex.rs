//! Text to tokens.

use super::value::Val;
use super::{Fault, Located};

const MAX_BYTES: usize = 32 << 10;
const SIGNS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

#[derive(Clone, Debug)]
pub enum Token<'a> {
    Sign(&'a str),
    Word(&'a str),
    /// A field's name within backticks.
    Quoted(&'a str),
    /// The number is without its sign, which decides whether it fits.
    Int(u64),
    Literal(Val),
    End,
}

/// Each with its offset, and last `End` and where that is. That is the first unmatched `}` if `until_brace`.
pub fn tokens(source: &str, until_brace: bool) -> Result<(Vec<(Token<'_>, usize)>, usize), Located> {
    let mut tokens = Vec::new();
    let mut rest = source;
    let mut braces = 0usize;
    loop {
        rest = skip_blanks(rest);
        let offset = source.len() - rest.len();
        if offset > MAX_BYTES {
            return Err(Fault::invalid(format!("it is longer than the limit of {} KiB", MAX_BYTES >> 10)).at(0));
        } else if rest.is_empty() && until_brace {
            return Err(Fault::invalid("a } is missing: for a plain ${, write $${").at(offset));
        } else if rest.is_empty() || (until_brace && braces == 0 && rest.starts_with('}')) {
            tokens.push((Token::End, offset));
            return Ok((tokens, offset));
        }
        let (token, length) = token(rest).map_err(|cause| Fault::invalid(cause).at(offset))?;
        match token {
            Token::Sign("{") => braces += 1,
            Token::Sign("}") => braces = braces.saturating_sub(1),
            _ => {}
        }
        tokens.push((token, offset));
        rest = &rest[length..];
    }
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\n', '\r', '\x0c']);
        let Some(comment) = text.strip_prefix("//") else { return text };
        text = comment.split_once('\n').map_or("", |(_, next)| next);
    }
}

/// The first token, and its length.
fn token(text: &str) -> Result<(Token<'_>, usize), &'static str> {
    let word = &text[..span(text, |c| c.is_ascii_alphanumeric() || c == '_')];
    let is_prefix = ["", "r", "b", "br", "rb"].iter().any(|prefix| word.eq_ignore_ascii_case(prefix));
    if is_prefix && text[word.len()..].starts_with(['"', '\'']) {
        let (value, length) = string(&text[word.len()..], word.contains(['r', 'R']), word.contains(['b', 'B']))?;
        Ok((Token::Literal(value), word.len() + length))
    } else if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        number(text).ok_or("this number is malformed, or out of range")
    } else if !word.is_empty() {
        Ok((Token::Word(word), word.len()))
    } else if let Some(quoted) = text.strip_prefix('`') {
        let (name, _) = quoted.split_once('`').ok_or("this backtick is never closed")?;
        Ok((Token::Quoted(name), name.len() + 2))
    } else {
        let sign = SIGNS.into_iter().find(|sign| text.starts_with(sign)).ok_or("this character means nothing here")?;
        Ok((Token::Sign(sign), sign.len()))
    }
}

fn span(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

fn number(text: &str) -> Option<(Token<'_>, usize)> {
    let (radix, start) = if text.starts_with("0x") || text.starts_with("0X") { (16, 2) } else { (10, 0) };
    let digits_from = |start: usize| start + span(&text[start..], |c| c.is_digit(radix));
    let whole = digits_from(start);
    let mut end = whole;
    if radix == 10 && text[end..].starts_with('.') && digits_from(end + 1) > end + 1 {
        end = digits_from(end + 1);
    }
    if radix == 10 && text[end..].starts_with(['e', 'E']) {
        end = digits_from(end + 1 + usize::from(text[end + 1..].starts_with(['+', '-'])));
    }
    if end > whole {
        let double = text[..end].parse().ok().filter(|double: &f64| double.is_finite())?;
        return Some((Token::Literal(Val::Double(double)), end));
    }
    let number = u64::from_str_radix(&text[start..end], radix).ok()?;
    Some(if text[end..].starts_with(['u', 'U']) {
        (Token::Literal(Val::Uint(number)), end + 1)
    } else {
        (Token::Int(number), end)
    })
}

fn string(text: &str, is_raw: bool, is_bytes: bool) -> Result<(Val, usize), &'static str> {
    let quote = &text[..if text.starts_with("'''") || text.starts_with(r#"""""#) { 3 } else { 1 }];
    let mut rest = &text[quote.len()..];
    let mut bytes = Vec::new();
    while !rest.starts_with(quote) {
        let next = rest.chars().next().filter(|c| quote.len() == 3 || !matches!(c, '\n' | '\r'));
        let mut c = next.ok_or("this string is never closed")?;
        rest = &rest[c.len_utf8()..];
        if c == '\\' && !is_raw {
            let is_unicode = rest.starts_with(['u', 'U']);
            let escaped = escape(rest).filter(|_| !(is_bytes && is_unicode));
            let (meant, length) =
                escaped.ok_or("this string has an unknown escape: write \\\\, or an r before the quote")?;
            c = meant;
            rest = &rest[length..];
            if is_bytes {
                bytes.push(c as u8);
                continue;
            }
        }
        bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
    }
    let value = if is_bytes { Val::Bytes(bytes.into()) } else { Val::text(String::from_utf8_lossy(&bytes)) };
    Ok((value, text.len() - rest.len() + quote.len()))
}

/// What follows a backslash means, and its length.
fn escape(text: &str) -> Option<(char, usize)> {
    let coded = |start, end, radix| {
        let digits = text.get(start..end).filter(|digits: &&str| !digits.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(digits, radix).ok()?)?, end))
    };
    match text.chars().next()? {
        same @ ('\\' | '?' | '"' | '\'' | '`') => Some((same, 1)),
        'x' | 'X' => coded(1, 3, 16),
        'u' => coded(1, 5, 16),
        'U' => coded(1, 9, 16),
        '0'..='3' => coded(0, 3, 8),
        letter => "abtnvfr".find(letter).map(|place| (char::from(7 + place as u8), 1)),
    }
}
