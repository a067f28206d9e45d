//! The known fields of a record or a keyring entry, whatever format they came in.

use std::borrow::Cow;

use crate::json::{self, Token};
use crate::lines::MAX_RECORD_BYTES;
use crate::reason::{Reason, Refusal};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Text(Cow<'a, str>),
    /// Bytes that need no decoding, from the Python API.
    Bytes(Cow<'a, [u8]>),
    /// This and the next two are JSON, as written.
    Number(Cow<'a, str>),
    Object(&'a str),
    Other(&'a str),
    /// Counts as absent.
    Null,
    /// A value that no field takes, and why.
    Unusable(&'static str),
}

/// A field that is present.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'static str,
    pub value: &'a Value<'a>,
}

impl<'a> Field<'a> {
    pub fn text(self) -> Result<&'a str, Refusal> {
        match self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.must_be("text")),
        }
    }

    /// Text, or a number as written, since devices are often numbered.
    pub fn label(self) -> Result<&'a str, Refusal> {
        match self.value {
            Value::Text(text) | Value::Number(text) => Ok(text),
            _ => Err(self.must_be("text or a number")),
        }
    }

    pub fn must_be(self, what: &str) -> Refusal {
        Reason::BadField.because(match self.value {
            Value::Unusable(why) => format!("{} {why}", self.name),
            _ => format!("{} must be {what}", self.name),
        })
    }

    /// Finds the field's text by `lookup`, or refuses it for `reason`, naming the `choices`.
    pub fn choice<T>(
        self,
        lookup: impl FnOnce(&str) -> Option<T>,
        reason: Reason,
        choices: &[&str],
    ) -> Result<T, Refusal> {
        let text = self.text()?;
        lookup(text.trim()).ok_or_else(|| {
            let (name, choices) = (self.name, choices.join(", "));
            reason.because(format!("{name} \"{text:.40}\" is not one of {choices}"))
        })
    }
}

/// The names of one kind of `Fields`.
pub trait Schema {
    const NAMES: &[&str];

    fn position(name: &str) -> Option<usize> {
        Self::NAMES.iter().position(|known| *known == name)
    }
}

pub struct Fields<'a, S, const N: usize> {
    values: [Option<Value<'a>>; N],
    repeated: Option<usize>,
    schema: std::marker::PhantomData<S>,
}

impl<S: Schema, const N: usize> Default for Fields<'_, S, N> {
    fn default() -> Self {
        const { assert!(N == S::NAMES.len()) };
        Self { values: [const { None }; N], repeated: None, schema: std::marker::PhantomData }
    }
}

impl<'a, S: Schema, const N: usize> Fields<'a, S, N> {
    /// Sets a field if its name is known; only then is `value` asked for.
    #[inline]
    pub fn set(&mut self, name: &str, value: impl FnOnce() -> Value<'a>) {
        if let Some(position) = S::position(name)
            && self.values[position].replace(value()).is_some()
        {
            self.repeated = Some(position);
        }
    }

    pub(crate) fn read_json(&mut self, line: &'a [u8]) -> Result<(), Refusal> {
        if line.len() > MAX_RECORD_BYTES {
            let detail = format!("the line is longer than {MAX_RECORD_BYTES} bytes");
            return Err(Reason::TooLong.because(detail));
        }
        json::read_object(line, |name, token| {
            self.set(&name.unescape().unwrap_or_default(), || match token {
                Token::String(quoted) => quoted
                    .unescape()
                    .map_or(Value::Unusable("has half a surrogate pair"), Value::Text),
                Token::Number(text) => Value::Number(text.into()),
                Token::Object(text) => Value::Object(text),
                Token::Other(text) => Value::Other(text),
                Token::Null => Value::Null,
            });
        })
    }

    /// Two parsers may read a repeated field differently, so neither value can be trusted.
    pub(crate) fn refuse_repeats(&self) -> Result<(), Refusal> {
        self.repeated.map_or(Ok(()), |position| {
            Err(Reason::RepeatedField.because(format!("{} appears twice", S::NAMES[position])))
        })
    }

    /// All fields, in the order of the schema's names. Null is absent, and so is empty text,
    /// except in a message, which may well be empty.
    #[inline]
    pub(crate) fn all(&self) -> [Option<Field<'_>>; N] {
        std::array::from_fn(|position| {
            let name = S::NAMES[position];
            match self.values[position].as_ref()? {
                Value::Null => None,
                Value::Text(text) if text.is_empty() && !name.starts_with("message") => None,
                value => Some(Field { name, value }),
            }
        })
    }
}

pub fn missing(what: &str) -> Refusal {
    Reason::MissingField.because(format!("there is no {what}"))
}
