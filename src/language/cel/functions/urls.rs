//! URLs, as Kubernetes reads them with Go's `net/url`.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::overload::{Overload, function, method};
use super::{Call, Fault, Val, not_a};
use crate::language::cel::types::Type::{self, Bool, Map, Text};
use crate::language::cel::value::MapKey;

pub const OVERLOADS: &[Overload] = &[
    function("isURL", &[Text], Bool, |call| Ok(Val::Bool(parse(call)?.is_some_and(|url| url.is_valid)))),
    function("url", &[Text], Type::Url, url),
    method("getScheme", &[Type::Url], Text, |call| Ok(Val::text(call.url(0)?.scheme.to_lowercase()))),
    method("getHost", &[Type::Url], Text, |call| Ok(Val::text(&*call.url(0)?.host))),
    method("getHostname", &[Type::Url], Text, hostname),
    method("getPort", &[Type::Url], Text, |call| Ok(Val::text(split_port(&call.url(0)?.host).1))),
    method("getEscapedPath", &[Type::Url], Text, |call| Ok(Val::text(escaped(&call.url(0)?.path)))),
    method("getQuery", &[Type::Url], Map, |call| query(&call.url(0)?.query)),
];

/// What a host or a path may hold as it is, beside letters and digits.
const IN_A_HOST: &str = "-._~!$&'()*+,;=:[]<>\"";
const IN_A_PATH: &str = "-._~!$&'()*+,;=:[]@/%";
const IN_USERINFO: &str = "-._~!$&'()*+,;=:@%";
#[rustfmt::skip]
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'$').remove(b'&').remove(b'+')
    .remove(b',').remove(b'/').remove(b':').remove(b';').remove(b'=').remove(b'@');

fn parse(call: &mut Call) -> Result<Option<Url>, Fault> {
    let text = call.text(0)?;
    call.budget.step(text.len() / 4)?;
    Ok(Url::parse(text))
}

/// Templates that were written for Platen 0.2 may pass a URL that Go refuses for a character, so this takes those too.
fn url(call: &mut Call) -> Result<Val, Fault> {
    let url = parse(call)?.ok_or_else(|| not_a("an absolute URL or path"))?;
    Ok(Val::Url(Arc::new(url)))
}

fn hostname(call: &mut Call) -> Result<Val, Fault> {
    let (name, _) = split_port(&call.url(0)?.host);
    Ok(Val::text(name.trim_matches(['[', ']'])))
}

/// A URL has its parts as they were written. A browser's parser would drop a default port, and add a path.
#[derive(Debug)]
pub struct Url {
    pub text: String,
    scheme: String,
    /// The host includes its port.
    host: String,
    path: String,
    query: String,
    /// Whether each part has only the characters and escapes that it may have.
    pub(super) is_valid: bool,
}

impl Url {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let is_a_scheme = |word: &str| word.starts_with(|c: char| c.is_ascii_alphabetic()) && has_only(word, "+-.");
        let (scheme, rest) = rest.split_once(':').filter(|(word, _)| is_a_scheme(word)).unwrap_or(("", rest));
        if text.contains(|c: char| c.is_ascii_control()) || (scheme.is_empty() && !rest.starts_with('/')) {
            return None;
        }
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) if !(scheme.is_empty() && rest.starts_with('/')) => {
                rest.split_at(rest.find('/').unwrap_or(rest.len()))
            }
            _ if rest.starts_with('/') => ("", rest),
            // What follows `mailto:` is opaque, and no path.
            _ => ("", ""),
        };
        let (userinfo, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (name, port) = split_port(host);
        let is_bracketed = name.starts_with('[') && name.ends_with(']');
        let has_a_sound_port =
            port.bytes().all(|byte| byte.is_ascii_digit()) && (is_bracketed || !name.contains([':', '[']));
        let is_valid = has_only(userinfo, IN_USERINFO)
            && has_a_sound_port
            && has_only(&name.replace(|c: char| !c.is_ascii() || (is_bracketed && c == '%'), ""), IN_A_HOST)
            && [userinfo, path, fragment].into_iter().all(has_sound_escapes);
        let [text, scheme, host, path, query] = [text, scheme, host, path, query].map(String::from);
        (has_a_sound_port || scheme.is_empty()).then_some(Self { text, scheme, host, path, query, is_valid })
    }
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

fn has_only(text: &str, others: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn has_sound_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|rest| rest.as_bytes().get(..2).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit)))
}

/// A path stays as it was written unless it has a character that needs an escape.
fn escaped(path: &str) -> String {
    if has_only(path, IN_A_PATH) {
        return path.into();
    }
    percent_encode(&Vec::from_iter(percent_decode_str(path)), ESCAPED_IN_A_PATH).to_string()
}

fn query(text: &str) -> Result<Val, Fault> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let mut values: BTreeMap<String, Vec<Val>> = BTreeMap::new();
    for pair in text.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        values.entry(decode(key)).or_default().push(Val::text(decode(value)));
    }
    let entries = values.into_iter().map(|(key, all)| Ok((MapKey::text(&key), Val::list(all)?)));
    Val::map(entries.collect::<Result<_, Fault>>()?)
}
