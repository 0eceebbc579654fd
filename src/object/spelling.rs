//! Suggests the name that a user probably meant.

/// "Did you mean", if one of the known names is close to `typed`.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let distance = |name: &str| strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase());
    let nearby =
        known.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= 8).map(|name| (distance(name), name));
    let (distance, name) = nearby.min()?;
    (distance <= (typed.len() / 3).max(1)).then(|| format!("did you mean [{name}]?"))
}

/// The nearest name, or all of them.
pub fn choose<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.collect();
    suggest(typed, known.iter().copied()).unwrap_or_else(|| format!("use one of [{}]", known.join(", ")))
}

/// Whether `typed` is so close to a known name that it can hardly be meant as a name of its own.
pub fn is_a_slip_for(typed: &str, known: &str) -> bool {
    const MIN_LENGTH: usize = 4;
    typed.eq_ignore_ascii_case(known) || (known.len() >= MIN_LENGTH && strsim::osa_distance(typed, known) == 1)
}
