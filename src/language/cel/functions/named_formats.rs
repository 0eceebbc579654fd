//! Kubernetes' library `format`, which says whether text is a name, a label, a date and so on.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::Date;

use super::overload::{Overload, function, method};
use super::{Call, Fault, Url, Val};
use crate::language::cel::types::Type::{Format, Optional, Text};
use crate::object::syntax::{is_a_dns_label, is_a_dns_subdomain, is_a_label_key, is_a_label_value};

#[derive(Debug)]
pub struct NamedFormat {
    pub name: &'static str,
    accepts: fn(&str) -> bool,
    /// What text has to be, for the message that `validate` gives.
    demand: &'static str,
}

const DNS_LABEL: &str = "at most 63 lower-case letters, digits and dashes, with no dash at either end";
const DNS_1035_LABEL: &str = "at most 63 lower-case letters, digits and dashes, from a letter to a letter or a digit";
const SUBDOMAIN: &str = "at most 253 characters, in lower-case DNS labels with dots between them";
const LABEL_VALUE: &str =
    "at most 63 letters, digits, dashes, underscores and dots, with a letter or a digit at each end";

#[rustfmt::skip]
static FORMATS: [NamedFormat; 13] = [
    format("dns1123Label", is_a_dns_label, DNS_LABEL),
    format("dns1123Subdomain", is_a_dns_subdomain, SUBDOMAIN),
    format("dns1035Label", is_a_dns_1035_label, DNS_1035_LABEL),
    format("dns1123LabelPrefix", |text| is_a_dns_label(&completed(text)), DNS_LABEL),
    format("dns1123SubdomainPrefix", |text| is_a_dns_subdomain(&completed(text)), SUBDOMAIN),
    format("dns1035LabelPrefix", |text| is_a_dns_1035_label(&completed(text)), DNS_1035_LABEL),
    format("qualifiedName", is_a_label_key, "a name as a label's key is, such as example.com/tier"),
    format("labelValue", is_a_label_value, LABEL_VALUE),
    format("uri", |text| Url::parse(text).is_some_and(|url| url.is_valid), "an absolute URL or path"),
    format("uuid", is_a_uuid, "a UUID"),
    format("byte", |text| BASE64_STANDARD.decode(text).is_ok(), "base64"),
    format("date", |text| Date::strptime("%F", text).is_ok() && text.len() == 10, "a date such as 2026-01-31"),
    format("datetime", |text| text.contains(['T', 't']) && text.parse::<jiff::Timestamp>().is_ok(), "an RFC 3339 time"),
];

pub const OVERLOADS: &[Overload] = &[
    function("format.named", &[Text], Optional, |call| Val::optional(find(call.text(0)?))),
    function("format.dns1123Label", &[], Format, of_its_name),
    function("format.dns1123Subdomain", &[], Format, of_its_name),
    function("format.dns1035Label", &[], Format, of_its_name),
    function("format.dns1123LabelPrefix", &[], Format, of_its_name),
    function("format.dns1123SubdomainPrefix", &[], Format, of_its_name),
    function("format.dns1035LabelPrefix", &[], Format, of_its_name),
    function("format.qualifiedName", &[], Format, of_its_name),
    function("format.labelValue", &[], Format, of_its_name),
    function("format.uri", &[], Format, of_its_name),
    function("format.uuid", &[], Format, of_its_name),
    function("format.byte", &[], Format, of_its_name),
    function("format.date", &[], Format, of_its_name),
    function("format.datetime", &[], Format, of_its_name),
    method("validate", &[Format, Text], Optional, validate),
];

const fn format(name: &'static str, accepts: fn(&str) -> bool, demand: &'static str) -> NamedFormat {
    NamedFormat { name, accepts, demand }
}

fn find(name: &str) -> Option<Val> {
    FORMATS.iter().find(|format| format.name == name).map(Val::Format)
}

fn of_its_name(call: &mut Call) -> Result<Val, Fault> {
    find(call.name.trim_start_matches("format.")).ok_or_else(|| call.unfit())
}

/// Gives no value for text that has the format, and otherwise a list of what is wrong.
fn validate(call: &mut Call) -> Result<Val, Fault> {
    let Val::Format(format) = call.value(0)? else { return Err(call.unfit()) };
    let text = call.text(1)?;
    call.budget.step(text.len() / 4)?;
    let complaints = || Val::list([Val::text(format!("it has to be {}", format.demand))]);
    Val::optional((!(format.accepts)(text)).then(complaints).transpose()?)
}

fn is_a_dns_1035_label(text: &str) -> bool {
    is_a_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// A prefix may end in a dash, since more is to follow.
fn completed(prefix: &str) -> String {
    prefix.strip_suffix('-').filter(|stem| !stem.is_empty()).map_or_else(|| prefix.into(), |stem| format!("{stem}a"))
}

/// Each dash may be left out.
fn is_a_uuid(text: &str) -> bool {
    fn after_digits(text: &str, count: usize) -> Option<&str> {
        let (digits, rest) = text.split_at_checked(count)?;
        digits.chars().all(|c| c.is_ascii_hexdigit()).then_some(rest)
    }
    let after_group = |rest, count| after_digits(str::strip_prefix(rest, '-').unwrap_or(rest), count);
    after_digits(text, 8).and_then(|rest| [4, 4, 4, 12].into_iter().try_fold(rest, after_group)) == Some("")
}
