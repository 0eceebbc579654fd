//! The order in which yaml.v3 writes a map's keys: `a2` before `a10`, and `a_` before `aB`.

/// A part of a key. The order of the variants and of their fields is the rule.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Part<'a> {
    LetterAfterDigits(char),
    Other(char),
    Digits { magnitude: usize, significant: &'a str, length: usize },
    Letter(char),
}

pub fn of(mut key: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some(first) = key.chars().next() {
        let length = key.bytes().take_while(u8::is_ascii_digit).count();
        let significant = key[..length].trim_start_matches('0');
        parts.push(match parts.last() {
            _ if length > 0 => Part::Digits { magnitude: significant.len(), significant, length },
            _ if !first.is_alphabetic() => Part::Other(first),
            Some(Part::Digits { .. }) => Part::LetterAfterDigits(first),
            _ => Part::Letter(first),
        });
        key = &key[length.max(first.len_utf8())..];
    }
    parts
}

#[cfg(test)]
mod tests {
    /// The order is what yaml.v3 3.0.1 gives.
    #[test]
    fn digits_count_by_value_and_come_between_signs_and_letters() {
        let sorted = ["a", "a-", "a_", "a0", "a00", "a1", "a1b", "a1-", "a01", "a2", "a10", "a105", "aB", "ab", "aé"];
        let mut keys = sorted;
        keys.sort();
        keys.sort_by_key(|key| super::of(key));
        assert_eq!(keys, sorted);
    }
}
