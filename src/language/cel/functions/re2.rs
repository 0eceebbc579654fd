//! RE2's syntax, which Kubernetes has, in that of the regex crate.

use std::fmt::Write;

const ALL_CHARACTERS: usize = char::MAX as usize;
/// No Unicode class has more letters with a case than this.
const IN_A_UNICODE_CLASS: usize = 150_000;

#[derive(Debug, Default)]
pub struct Translation {
    pub pattern: String,
    /// How many Unicode classes it names. Each is a table of hundreds of ranges.
    pub unicode_classes: usize,
    /// How many characters its classes span. Folding their case goes through each one.
    spanned: usize,
    ignores_case: bool,
}

impl Translation {
    /// What is no RE2 is passed on, for the regex crate to take or refuse.
    pub fn of(mut rest: &str) -> Self {
        let mut done = Self::default();
        while let Some(c) = rest.chars().next() {
            rest = &rest[c.len_utf8()..];
            match c {
                '\\' => done.escape_outside_a_class(&mut rest),
                '[' => done.class(&mut rest),
                '{' if let Some(length) = repetition(rest) => done.copy('{', &mut rest, length),
                '{' | '}' | ']' => done.literal(c),
                '(' if let Some(flags) = rest.strip_prefix('?') => {
                    done.ignores_case |= flags.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'i');
                    done.pattern.push(c);
                }
                _ => done.pattern.push(c),
            }
        }
        done
    }

    /// How many characters have their case folded when it is compiled.
    pub fn folded(&self) -> usize {
        if self.ignores_case { self.spanned + self.unicode_classes * IN_A_UNICODE_CLASS } else { 0 }
    }

    fn copy(&mut self, first: char, rest: &mut &str, length: usize) {
        self.pattern.push(first);
        self.pattern.push_str(&rest[..length]);
        *rest = &rest[length..];
    }

    fn literal(&mut self, c: char) {
        // Writing to a String cannot fail.
        let _ = write!(self.pattern, "\\x{{{:x}}}", u32::from(c));
    }

    fn escape_outside_a_class(&mut self, rest: &mut &str) {
        if let Some(quoted) = rest.strip_prefix('Q') {
            let text;
            (text, *rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            for c in text.chars() {
                self.literal(c);
            }
        } else if let Some(boundary @ ("b" | "B")) = rest.get(..1) {
            self.pattern.extend([r"(?-u:\", boundary, ")"]);
            *rest = &rest[1..];
        } else if let Some(c) = self.escape(rest) {
            self.literal(c);
        }
    }

    /// Takes what follows a backslash. Returns the character that it means, or writes the class that it names.
    fn escape(&mut self, rest: &mut &str) -> Option<char> {
        if let Some((c, length)) = escaped_character(rest) {
            *rest = &rest[length..];
            return Some(c);
        }
        let letter = rest.chars().next().map_or(0, char::len_utf8);
        let braced = rest[letter..].strip_prefix('{').and_then(|name| name.split_once('}')).map(|(name, _)| name);
        let length = letter + braced.map_or(0, |name| name.len() + 2);
        let ascii = match &rest[..letter] {
            "d" | "D" => "0-9",
            "w" | "W" => "0-9A-Za-z_",
            "s" | "S" => r"\t\n\f\r ",
            sign @ ("p" | "P") => {
                self.unicode_classes += 1;
                if let Some(name) = braced.and_then(|name| name.strip_prefix('^')) {
                    self.pattern.extend([if sign == "p" { r"\P{" } else { r"\p{" }, name, "}"]);
                    *rest = &rest[length..];
                } else {
                    self.copy('\\', rest, length);
                }
                return None;
            }
            _ => {
                self.copy('\\', rest, letter);
                return None;
            }
        };
        let negation = if rest.starts_with(char::is_uppercase) { "^" } else { "" };
        self.pattern.extend(["[", negation, ascii, "]"]);
        *rest = &rest[letter..];
        None
    }

    /// Within RE2's classes `[`, `&&`, `--` and `~~` are plain characters.
    fn class(&mut self, rest: &mut &str) {
        self.copy('[', rest, usize::from(rest.starts_with('^')));
        let mut is_first = true;
        while !rest.is_empty() {
            if rest.starts_with(']') && !is_first {
                *rest = &rest[1..];
                return self.pattern.push(']');
            }
            is_first = false;
            let Some(low) = self.member(rest) else { continue };
            self.literal(low);
            if let Some(after) = rest.strip_prefix('-').filter(|after| !after.starts_with(']')) {
                *rest = after;
                self.pattern.push('-');
                if let Some(high) = self.member(rest) {
                    self.literal(high);
                    self.spanned += (high as usize).saturating_sub(low as usize);
                }
            }
        }
    }

    /// Takes one member of a class. Returns it if it is a character, and writes it if it is a class itself.
    fn member(&mut self, rest: &mut &str) -> Option<char> {
        let c = rest.chars().next()?;
        *rest = &rest[c.len_utf8()..];
        let is_negated = rest.starts_with(['D', 'W', 'S', 'P', 'p']) || rest.starts_with(":^");
        let character = match c {
            '\\' => self.escape(rest),
            '[' if let Some(length) = named_class(rest) => {
                self.copy('[', rest, length);
                None
            }
            _ => Some(c),
        };
        if character.is_none() && is_negated {
            self.spanned += ALL_CHARACTERS;
        }
        character
    }
}

/// The length of the `2,5}` that follows a brace, if the brace starts a repetition.
fn repetition(rest: &str) -> Option<usize> {
    let end = rest.find(|c: char| !(c.is_ascii_digit() || c == ','))?;
    let is_counts = rest.starts_with(|c: char| c.is_ascii_digit()) && rest[..end].matches(',').count() <= 1;
    (is_counts && rest[end..].starts_with('}')).then_some(end + 1)
}

/// The length of the `:alpha:]` that follows a bracket.
fn named_class(rest: &str) -> Option<usize> {
    let after = rest.strip_prefix(':')?.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^');
    after.starts_with(":]").then(|| rest.len() - after.len() + 2)
}

/// The one character that the text after a backslash stands for, and the length of that text.
fn escaped_character(rest: &str) -> Option<(char, usize)> {
    let coded = |digits: &str, radix, length| Some((char::from_u32(u32::from_str_radix(digits, radix).ok()?)?, length));
    match rest.chars().next()? {
        first @ '0'..='7' => {
            let length = rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
            // One digit alone would be a back reference.
            coded(&rest[..length], 8, length).filter(|_| first == '0' || length > 1)
        }
        letter @ ('x' | 'u' | 'U') => match rest[1..].strip_prefix('{') {
            Some(braced) => braced.split_once('}').and_then(|(digits, _)| coded(digits, 16, digits.len() + 3)),
            None => {
                let end = 1 + "xuU".find(letter).map_or(0, |place| 2 << place);
                coded(rest.get(1..end)?, 16, end)
            }
        },
        letter @ ('a' | 't' | 'n' | 'v' | 'f' | 'r') => "abtnvfr".find(letter).map(|at| (char::from(7 + at as u8), 1)),
        sign => (sign.is_ascii() && !sign.is_ascii_alphanumeric()).then_some((sign, 1)),
    }
}
