//! One call of a function, as its implementation sees it.

use super::{Url, no_overload};
use crate::language::Quantity;
use crate::language::cel::value::{Entries, Val};
use crate::language::cel::{Budget, Fault};

/// Each accessor takes the index of an argument. It fails only if the overload's signature gives that another type.
pub struct Call<'a> {
    pub name: &'static str,
    pub arguments: &'a [Val],
    /// The arguments and the result are paid for already. An implementation charges any work or size beyond those.
    pub budget: &'a mut Budget,
}

impl<'a> Call<'a> {
    /// The error for arguments that the function does not take, though they have the types of its signature.
    pub fn unfit(&self) -> Fault {
        no_overload(self.name, self.arguments)
    }

    pub fn has(&self, index: usize) -> bool {
        index < self.arguments.len()
    }

    pub fn value(&self, index: usize) -> Result<&'a Val, Fault> {
        self.arguments.get(index).ok_or_else(|| self.unfit())
    }

    /// Reads any sort of number as a double.
    pub fn number(&self, index: usize) -> Result<f64, Fault> {
        self.value(index)?.as_double().ok_or_else(|| self.unfit())
    }

    /// Reads bytes, or text as its UTF-8.
    pub fn bytes(&self, index: usize) -> Result<&'a [u8], Fault> {
        match self.value(index)? {
            Val::Bytes(value) => Ok(value),
            Val::Text(value) => Ok(value.as_bytes()),
            _ => Err(self.unfit()),
        }
    }

    /// Reads an optional last argument that says how many at most. A negative one is no limit.
    pub fn limit(&self, index: usize) -> Result<usize, Fault> {
        if !self.has(index) {
            return Ok(usize::MAX);
        }
        Ok(usize::try_from(self.int(index)?).unwrap_or(usize::MAX))
    }

    pub fn non_negative(&self, index: usize) -> Result<i64, Fault> {
        Some(self.int(index)?).filter(|value| *value >= 0).ok_or_else(|| self.unfit())
    }

    pub fn bool(&self, index: usize) -> Result<bool, Fault> {
        let Val::Bool(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(*value)
    }

    pub fn int(&self, index: usize) -> Result<i64, Fault> {
        let Val::Int(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(*value)
    }

    pub fn uint(&self, index: usize) -> Result<u64, Fault> {
        let Val::Uint(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(*value)
    }

    pub fn text(&self, index: usize) -> Result<&'a str, Fault> {
        let Val::Text(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(value)
    }

    pub fn list(&self, index: usize) -> Result<&'a [Val], Fault> {
        let Val::List(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(value)
    }

    pub fn map(&self, index: usize) -> Result<&'a Entries, Fault> {
        let Val::Map(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(value)
    }

    pub fn optional(&self, index: usize) -> Result<Option<&'a Val>, Fault> {
        let Val::Optional(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(value.as_ref().map(|inner| &***inner))
    }

    pub fn timestamp(&self, index: usize) -> Result<i128, Fault> {
        let Val::Timestamp(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(*value)
    }

    pub fn duration(&self, index: usize) -> Result<i64, Fault> {
        let Val::Duration(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(*value)
    }

    pub fn quantity(&self, index: usize) -> Result<Quantity, Fault> {
        let Val::Quantity(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(*value)
    }

    pub fn url(&self, index: usize) -> Result<&'a Url, Fault> {
        let Val::Url(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(value)
    }

    pub fn semver(&self, index: usize) -> Result<&'a semver::Version, Fault> {
        let Val::Semver(value) = self.value(index)? else { return Err(self.unfit()) };
        Ok(value)
    }
}
