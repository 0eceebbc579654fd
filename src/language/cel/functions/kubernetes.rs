//! Kubernetes' own libraries: quantities, URLs and semantic versions.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::Val::{self, Bool, Double, Int, Semver, Text};
use super::{Budget, Fault, Library, not_a};
use crate::language::cel::operators::{compare, overflow};
use crate::language::cel::value::MapKey;
use crate::language::quantity::Quantity;

pub const LIBRARY: Library = Library {
    functions: &["isQuantity", "isSemver", "isURL", "quantity", "semver", "sign", "url"],
    methods: &[
        "add",
        "asApproximateFloat",
        "asInteger",
        "compareTo",
        "getEscapedPath",
        "getHost",
        "getHostname",
        "getPort",
        "getQuery",
        "getScheme",
        "isGreaterThan",
        "isInteger",
        "isLessThan",
        "major",
        "minor",
        "patch",
        "sign",
        "sub",
    ],
    overloads,
};

const UNIT: i128 = 1_000_000_000;
const ESCAPED_IN_A_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    if let ("url" | "isURL", [Text(text)]) = (name, arguments) {
        budget.step(text.len() / 4)?;
    }
    let integer =
        |quantity: &Quantity| i64::try_from(quantity.nanos / UNIT).ok().filter(|_| quantity.nanos % UNIT == 0);
    let number = |part: u64| part.try_into().map(Int).map_err(|_| overflow());
    Ok(Some(match (name, arguments) {
        ("isQuantity", [Text(text)]) => Bool(Quantity::parse(text).is_some()),
        ("quantity", [Text(text)]) => Val::Quantity(Quantity::parse(text).ok_or_else(|| not_a("a quantity"))?),
        ("sign", [Val::Quantity(quantity)]) => Int(quantity.nanos.signum() as i64),
        ("isInteger", [Val::Quantity(quantity)]) => Bool(integer(quantity).is_some()),
        ("asInteger", [Val::Quantity(quantity)]) => Int(integer(quantity).ok_or_else(|| not_a("an int"))?),
        ("asApproximateFloat", [Val::Quantity(quantity)]) => Double(quantity.nanos as f64 / UNIT as f64),
        ("add" | "sub", [Val::Quantity(quantity), other]) => {
            let other = match other {
                Val::Quantity(other) => other.nanos,
                Int(units) => i128::from(*units) * UNIT,
                _ => return Ok(None),
            };
            let nanos =
                if name == "add" { quantity.nanos.checked_add(other) } else { quantity.nanos.checked_sub(other) };
            Val::Quantity(Quantity { nanos: nanos.ok_or_else(overflow)?, ..*quantity })
        }
        ("compareTo" | "isLessThan" | "isGreaterThan", [left @ (Val::Quantity(_) | Semver(_)), right]) => {
            let Some(Some(order)) = compare(left, right) else { return Ok(None) };
            match name {
                "compareTo" => Int(order as i64),
                _ => Bool(if name == "isLessThan" { order.is_lt() } else { order.is_gt() }),
            }
        }

        ("semver" | "isSemver", [Text(text), rest @ ..]) if matches!(rest, [] | [Bool(_)]) => {
            let version = if let [Bool(true)] = rest { normalized(text).parse() } else { text.parse() };
            match name {
                "isSemver" => Bool(version.is_ok()),
                _ => Semver(Arc::new(version.map_err(|_| not_a("a semantic version"))?)),
            }
        }
        ("major", [Semver(version)]) => number(version.major)?,
        ("minor", [Semver(version)]) => number(version.minor)?,
        ("patch", [Semver(version)]) => number(version.patch)?,

        ("isURL", [Text(text)]) => Bool(Url::parse(text).is_some()),
        ("url", [Text(text)]) => Val::Url(Arc::new(Url::parse(text).ok_or_else(|| not_a("an absolute URL or path"))?)),
        ("getScheme", [Val::Url(url)]) => Val::text(url.scheme.to_lowercase()),
        ("getHost", [Val::Url(url)]) => {
            Val::text([&*url.name, if url.port.is_empty() { "" } else { ":" }, &url.port].concat())
        }
        ("getHostname", [Val::Url(url)]) => Val::text(url.name.trim_matches(['[', ']'])),
        ("getPort", [Val::Url(url)]) => Val::text(&*url.port),
        ("getEscapedPath", [Val::Url(url)]) => Val::text(utf8_percent_encode(&url.path, ESCAPED_IN_A_PATH).to_string()),
        ("getQuery", [Val::Url(url)]) => query(&url.query)?,
        _ => return Ok(None),
    }))
}

/// Without a leading `v` or leading zeros, and with all three numbers.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts: Vec<_> =
        numbers.split('.').map(|part| part.parse::<u64>().map_or(part.into(), |it| it.to_string())).collect();
    parts.resize(parts.len().max(3), "0".into());
    parts.join(".") + rest
}

/// Its parts as they were written. A browser's parser would drop a default port, and add a path.
#[derive(Debug)]
pub struct Url {
    pub text: String,
    scheme: String,
    name: String,
    port: String,
    path: String,
    query: String,
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        static PARTS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            let authority = r"//(?:[^/?#]*@)?(\[[0-9a-fA-F:.]+\]|[^/?#:\[\] ]*)(?::([0-9]*))?";
            Regex::new(&format!(r"^(?:([a-zA-Z][a-zA-Z0-9+.-]*):(?:{authority})?)?(/[^?#]*)?(?:\?([^#]*))?(?:#.*)?$"))
        });
        let found = PARTS.as_ref().ok()?.captures(text).filter(|_| !text.contains(char::is_control))?;
        let [scheme, name, port, path, query] =
            [1, 2, 3, 4, 5].map(|group| found.get(group).map_or("", |it| it.as_str()).to_owned());
        let is_absolute = !(scheme.is_empty() && path.is_empty());
        // Otherwise an authority that is malformed was taken for a path.
        let is_sound = scheme.is_empty() || found.get(2).is_some() || !path.starts_with("//");
        (is_absolute && is_sound).then(|| Self { text: text.into(), scheme, name, port, path, query })
    }
}

fn query(text: &str) -> Result<Val, Fault> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let mut values: BTreeMap<String, Vec<Val>> = BTreeMap::new();
    for pair in text.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        values.entry(decode(key)).or_default().push(Val::text(decode(value)));
    }
    Val::map(
        values.into_iter().map(|(key, all)| Ok((MapKey::text(&key), Val::list(all)?))).collect::<Result<_, Fault>>()?,
    )
}
