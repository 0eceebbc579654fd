//! The forms that Kubernetes demands of names and of labels.

const MAX_LABEL: usize = 63;
const MAX_SUBDOMAIN: usize = 253;

/// Whether it begins and ends with a letter or a digit, and has only those and `joiners`.
fn is_a_word(text: &str, joiners: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || joiners.contains(c))
}

fn is_a_lower_case_word(text: &str) -> bool {
    is_a_word(text, "-") && !text.contains(|c: char| c.is_ascii_uppercase())
}

/// A namespace's name has this form, from RFC 1123.
pub fn is_a_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_a_lower_case_word(text)
}

/// Most objects' names have this form.
pub fn is_a_dns_subdomain(text: &str) -> bool {
    text.len() <= MAX_SUBDOMAIN && text.split('.').all(is_a_lower_case_word)
}

pub fn is_a_label_key(text: &str) -> bool {
    let (has_a_sound_prefix, name) =
        text.split_once('/').map_or((true, text), |(prefix, name)| (is_a_dns_subdomain(prefix), name));
    has_a_sound_prefix && !name.is_empty() && is_a_label_value(name)
}

pub fn is_a_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= MAX_LABEL && is_a_word(text, "-_."))
}
