//! The known fields of a record or a keyring entry, whatever format they came in.

use std::borrow::Cow;

use super::encoding;
use super::json::{self, Token};
use crate::reason::{Reason, Refusal, Result};

/// The value of a field, from JSON, CSV or Python.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Text(Cow<'a, str>),
    /// Bytes that need no decoding.
    Bytes(Cow<'a, [u8]>),
    /// This and the next two are JSON, as written.
    Number(Cow<'a, str>),
    Object(Cow<'a, str>),
    Other(Cow<'a, str>),
    /// Counts as absent.
    Null,
    /// A value that no field takes, and why.
    Unusable(&'static str),
}

impl Value<'_> {
    /// Whether it is null or empty text.
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Null) || matches!(self, Self::Text(text) if text.is_empty())
    }

    /// Whether it could be an envelope, unlike a number or an export's `NULL`, `NaN` or `{}`.
    pub(crate) fn could_be_envelope(&self) -> bool {
        match self {
            Self::Null | Self::Number(_) => false,
            Self::Text(text) | Self::Object(text) | Self::Other(text) => {
                text.len() > "false".len() || text.contains(['.', '|'])
            }
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::Unusable(_) => true,
        }
    }

    /// The same value, without a copy of a message.
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    pub(crate) fn to_owned(&self) -> Value<'static> {
        match self {
            Self::Text(text) => Value::Text(owned(text)),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_vec().into()),
            Self::Number(json) => Value::Number(owned(json)),
            Self::Object(json) => Value::Object(owned(json)),
            Self::Other(json) => Value::Other(owned(json)),
            Self::Null => Value::Null,
            Self::Unusable(why) => Value::Unusable(why),
        }
    }
}

impl<'a> From<Token<'a>> for Value<'a> {
    #[inline]
    fn from(token: Token<'a>) -> Self {
        match token {
            Token::String(quoted) => {
                quoted.unescape().map_or(Self::Unusable("has half a surrogate pair"), Self::Text)
            }
            Token::Number(json) => Self::Number(json.into()),
            Token::Object(json) => Self::Object(json.into()),
            Token::Other(json) => Self::Other(json.into()),
            Token::Null => Self::Null,
        }
    }
}

/// A field that is present.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'static str,
    pub value: &'a Value<'a>,
}

impl<'a> Field<'a> {
    pub fn text(self) -> Result<&'a str> {
        match self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.must_be("text")),
        }
    }

    /// Text, or a number as written, since devices are often numbered.
    pub fn label(self) -> Result<&'a str> {
        match self.value {
            Value::Text(text) | Value::Number(text) => Ok(text),
            _ => Err(self.must_be("text or a number")),
        }
    }

    /// The field's bytes; text that `decode` cannot read is refused for `reason`.
    #[inline(always)]
    pub fn bytes(
        self,
        decode: impl FnOnce(&str) -> encoding::Decoded,
        reason: Reason,
    ) -> Result<Cow<'a, [u8]>> {
        if let Value::Bytes(bytes) = self.value {
            return Ok(Cow::Borrowed(bytes));
        }
        let bytes = decode(self.text()?);
        bytes.map(Cow::Owned).map_err(|why| reason.because(format!("{} {why}", self.name)))
    }

    pub fn object(self) -> Result<&'a str> {
        match self.value {
            Value::Object(json) => Ok(json),
            _ => Err(self.must_be("a JSON object")),
        }
    }

    pub fn items(self, nesting: usize) -> Result<Vec<Value<'a>>> {
        let mut items = Vec::new();
        match self.value {
            Value::Other(json) if json.starts_with('[') => {
                json::read_array(json.as_bytes(), nesting, |token| items.push(token.into()))?;
            }
            _ => return Err(self.must_be("a JSON array")),
        }
        Ok(items)
    }

    pub fn must_be(self, what: &str) -> Refusal {
        Reason::BadField.because(match self.value {
            Value::Unusable(why) => format!("{} {why}", self.name),
            _ => format!("{} must be {what}", self.name),
        })
    }

    /// Its name, and its value unless that is long enough to be a secret in the wrong column.
    pub fn with_value(self) -> String {
        match self.label() {
            Ok(text) if text.len() <= 40 => format!("{} \"{text}\"", self.name),
            _ => self.name.into(),
        }
    }

    /// Finds the field's text by `lookup`, or refuses it for `reason`, naming the `choices`.
    pub fn choice<'c, T>(
        self,
        lookup: impl FnOnce(&str) -> Option<T>,
        reason: Reason,
        choices: impl IntoIterator<Item = &'c str>,
    ) -> Result<T> {
        let text = self.text()?;
        lookup(text.trim()).ok_or_else(|| {
            let choices = Vec::from_iter(choices).join(", ");
            reason.because(format!("{} is not one of {choices}", self.with_value()))
        })
    }
}

/// The names of one kind of `Fields`.
pub trait Schema {
    const NAMES: &[&str];
    /// Those that hold what was signed, and so may well be empty.
    const CONTENTS: &[&str] = &[];
    /// Those that are no fields, and are kept only to notice a conflict. They may be repeated.
    const FOREIGN: &[&str] = &[];

    #[inline(always)]
    fn position(name: &str) -> Option<usize> {
        Self::NAMES.iter().position(|known| *known == name)
    }
}

/// The values of the `N` fields that the schema `S` names.
pub struct Fields<'a, S, const N: usize> {
    values: [Value<'a>; N],
    /// A bit for each field that has been set, even to null. The other values are stale.
    given: u32,
    repeated: Option<usize>,
    schema: std::marker::PhantomData<S>,
}

impl<S: Schema, const N: usize> Default for Fields<'_, S, N> {
    fn default() -> Self {
        const { assert!(N == S::NAMES.len() && N <= u32::BITS as usize) };
        let values = [const { Value::Null }; N];
        Self { values, given: 0, repeated: None, schema: std::marker::PhantomData }
    }
}

impl<'a, S: Schema, const N: usize> Fields<'a, S, N> {
    /// Sets a field if its name is known; only then is `value` asked for.
    #[inline(always)]
    pub fn set(&mut self, name: &str, value: impl FnOnce() -> Value<'a>) {
        if let Some(position) = S::position(name) {
            self.set_at(position, value());
        }
    }

    #[inline(always)]
    pub(crate) fn set_at(&mut self, position: usize, value: Value<'a>) {
        if self.given >> position & 1 == 1 && !S::FOREIGN.contains(&S::NAMES[position]) {
            self.repeated = Some(position);
        }
        self.given |= 1 << position;
        self.values[position] = value;
    }

    /// Quicker than dropping these fields and making new ones.
    #[inline]
    pub(crate) fn clear(&mut self) {
        (self.given, self.repeated) = (0, None);
    }

    pub(crate) fn replace(&mut self, name: &str, value: Value<'a>) {
        let position = S::position(name).expect("the name is the schema's");
        self.given &= !(1 << position);
        self.set_at(position, value);
    }

    /// Absent fields are left out, even if they were set.
    pub(crate) fn present(&self) -> impl Iterator<Item = (usize, &Value<'a>)> {
        (0..N).filter_map(|position| Some((position, self.value(position)?)))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        S::position(name).and_then(|position| self.value(position)).is_some()
    }

    /// Adds the members of a JSON object.
    pub(crate) fn read_json(&mut self, json: &'a [u8], nesting: usize) -> Result<()> {
        json::read_object(json, nesting, |name, token| {
            self.set(&name.unescape().unwrap_or_default(), || token.into());
        })
    }

    /// The members of a JSON object, none of them repeated.
    pub(crate) fn of_json(json: &'a [u8], nesting: usize) -> Result<Self> {
        let mut fields = Self::default();
        fields.read_json(json, nesting)?;
        fields.refuse_repeats().map(|()| fields)
    }

    /// Two parsers may read a repeated field differently, so neither value can be trusted.
    pub(crate) fn refuse_repeats(&self) -> Result<()> {
        self.repeated.map_or(Ok(()), |position| {
            Err(Reason::RepeatedField.because(format!("{} appears twice", S::NAMES[position])))
        })
    }

    /// All fields, in the order of the schema's names.
    #[inline(always)]
    pub(crate) fn all(&self) -> [Option<Field<'_>>; N] {
        let (mut fields, mut left) = ([None; N], self.given);
        while left != 0 {
            let position = left.trailing_zeros() as usize;
            fields[position] = self.at(position);
            left ^= 1 << position;
        }
        fields
    }

    /// The same, with all but the first `count` left out.
    #[inline(always)]
    pub(crate) fn first(&self, count: usize) -> [Option<Field<'_>>; N] {
        let mut fields = [None; N];
        for (position, field) in fields[..count].iter_mut().enumerate() {
            *field = self.at(position);
        }
        fields
    }

    pub(crate) fn has_only_first(&self, count: usize) -> bool {
        self.given >> count == 0
    }

    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Option<Field<'_>> {
        self.at(S::position(name)?)
    }

    #[inline(always)]
    fn value(&self, position: usize) -> Option<&Value<'a>> {
        let value = &self.values[position];
        (self.given >> position & 1 == 1 && !matches!(value, Value::Null)).then_some(value)
    }

    /// Null is absent, and so is empty text, except in what was signed.
    #[inline(always)]
    fn at(&self, position: usize) -> Option<Field<'_>> {
        let name = S::NAMES[position];
        match self.value(position)? {
            Value::Text(text) if text.is_empty() && !S::CONTENTS.contains(&name) => None,
            value => Some(Field { name, value }),
        }
    }
}

pub fn owned<T: ToOwned + ?Sized>(borrowed: &T) -> Cow<'static, T> {
    Cow::Owned(borrowed.to_owned())
}

pub fn missing(what: &str) -> Refusal {
    Reason::MissingField.because(format!("there is no {what}"))
}

/// Whether two names are one but for case and spacing, as "Key ID" and "key_id" are.
pub fn loosely_equal(one: &str, other: &str) -> bool {
    one == other || letters(one).eq(letters(other))
}

/// A name in lower case, without its spacing.
pub fn letters(name: &str) -> impl Iterator<Item = char> {
    let is_spacing = |letter: &char| letter.is_whitespace() || matches!(letter, '-' | '_');
    name.chars().filter(move |letter| !is_spacing(letter)).flat_map(char::to_lowercase)
}
