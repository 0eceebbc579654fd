//! Suggests the name that a user probably meant.

/// "Did you mean", if one of the known names is close to `typed`.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let distance = |name: &str| strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase());
    let nearby =
        known.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= 8).map(|name| (distance(name), name));
    let (distance, name) = nearby.min()?;
    (distance <= (typed.len() / 3).max(1)).then(|| format!("did you mean [{name}]?"))
}
