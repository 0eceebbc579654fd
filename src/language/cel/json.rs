//! CEL's values on their way from and to JSON, with what is secret in them.

use base64::prelude::*;
use serde_json::{Map, Value};

use super::Fault;
use super::value::{MapKey, Val};
use crate::object::{MAX_OBJECT_MEMORY, Secrecy, Tracked, own_memory_of};

/// Up to here, a double holds every whole number.
const EXACT: f64 = (1u64 << 53) as f64;

/// What becomes of a double that has no fraction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Doubles {
    /// It is an int, since the API server stores `2.0` as `2`.
    Rounded,
    Kept,
}

impl Doubles {
    fn as_int(self, double: f64) -> Option<i64> {
        (self == Self::Rounded && double.fract() == 0.0 && double.abs() <= EXACT).then_some(double as i64)
    }
}

pub fn from_json(json: &Value, secrecy: &Secrecy, doubles: Doubles) -> Result<Val, Fault> {
    let has_secret_keys = matches!(secrecy, Secrecy::Fields(fields) if fields.values().any(|it| *it == Secrecy::Entry));
    let is_scalar = !(json.is_array() || json.is_object());
    if secrecy.is_whole() || has_secret_keys || (is_scalar && !secrecy.is_public()) {
        return Ok(Val::Secret(from_json(json, &Secrecy::Public, doubles)?.into()));
    }
    Ok(match json {
        Value::Null => Val::Null,
        Value::Bool(truth) => Val::Bool(*truth),
        Value::Number(number) => match (number.as_i64(), number.as_u64(), number.as_f64().unwrap_or_default()) {
            (Some(int), ..) => Val::Int(int),
            (_, Some(uint), _) => Val::Uint(uint),
            (.., double) => doubles.as_int(double).map_or(Val::Double(double), Val::Int),
        },
        Value::String(text) => Val::text(&**text),
        Value::Array(items) => {
            let items = items.iter().enumerate().map(|(index, item)| from_json(item, &secrecy.item(index), doubles));
            Val::list(items.collect::<Result<Vec<_>, _>>()?)?
        }
        Value::Object(fields) => {
            let entry = |(name, field): (&String, _)| {
                Ok((MapKey::text(name), from_json(field, &secrecy.field(name), doubles)?))
            };
            Val::map(fields.iter().map(entry).collect::<Result<_, Fault>>()?)?
        }
    })
}

/// An empty optional is left out of its list or map, and is `None` by itself.
pub fn to_json(value: &Val, doubles: Doubles) -> Result<Tracked<Option<Value>>, Fault> {
    JsonWriter { doubles, room: MAX_OBJECT_MEMORY }.write(value)
}

struct JsonWriter {
    doubles: Doubles,
    /// Parts of a value are shared, and their JSON is not.
    room: usize,
}

impl JsonWriter {
    fn write(&mut self, value: &Val) -> Result<Tracked<Option<Value>>, Fault> {
        let mut secrecy = Secrecy::Public;
        let json = match value {
            Val::Optional(None) => return Ok(Tracked::public(None)),
            Val::Optional(Some(value)) => return self.write(value),
            Val::Secret(value) => return Ok(Tracked::new(self.write(value)?.into_parts().0, Secrecy::Whole)),
            Val::Null => Value::Null,
            Val::Bool(truth) => (*truth).into(),
            Val::Int(number) => (*number).into(),
            Val::Uint(number) => (*number).into(),
            Val::Double(number) if !number.is_finite() => return Err(Fault::invalid("JSON has no infinity or NaN")),
            Val::Double(number) => self.doubles.as_int(*number).map_or((*number).into(), Value::from),
            Val::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Val::List(items) => {
                let list;
                (list, secrecy) = list_of(items.iter().map(|item| self.write(item)))?.into_parts();
                list
            }
            Val::Map(entries) => {
                let mut fields = Map::new();
                let mut secret = Vec::new();
                for (key, value) in entries.iter() {
                    let (field, of_field) = self.write(value)?.into_parts();
                    if !of_field.is_public() {
                        secret.push((key.name(), of_field));
                    }
                    fields.extend(field.map(|field| (key.name(), field)));
                }
                secrecy = secret.into_iter().collect();
                fields.into()
            }
            other => other.to_text().unwrap_or_default().into(),
        };
        self.room = self.room.checked_sub(own_memory_of(&json)).ok_or(Fault::OverBudget("16 MiB for one value"))?;
        Ok(Tracked::new(Some(json), secrecy))
    }
}

/// The list of those items that have a value. Where a Secret decides that one has none, the positions are secret too.
pub fn list_of<E>(items: impl Iterator<Item = Result<Tracked<Option<Value>>, E>>) -> Result<Tracked, E> {
    let mut values = Vec::new();
    let mut secret = Vec::new();
    let mut is_whole = false;
    for item in items {
        let (value, secrecy) = item?.into_parts();
        if !secrecy.is_public() {
            is_whole |= value.is_none();
            secret.push((values.len(), secrecy));
        }
        values.extend(value);
    }
    Ok(Tracked::new(values.into(), if is_whole { Secrecy::Whole } else { secret.into_iter().collect() }))
}
