//! A key id that comes from outside the record, such as a level of its MQTT topic.

use std::borrow::Cow;

use crate::keys::keyring::Keyring;
use crate::reason::{Reason, Result};
use crate::schemes::interface::{Signed, Signer};

/// Gives a signature without a key id the `expected` one, and refuses one that names another.
pub fn with_key_id<'s, 'r>(
    signed: &'s Signed<'r>,
    expected: &'r str,
    keyring: Option<&Keyring>,
) -> Result<Cow<'s, Signed<'r>>> {
    if expected.is_empty() {
        return Err(Reason::KeyMismatch.because("its topic names no key"));
    }
    let Some(named) = signed.signer.key_id.as_deref() else {
        let signer = Signer { key_id: Some(expected.into()), ..signed.signer.clone() };
        return Ok(Cow::Owned(Signed { signer, ..signed.clone() }));
    };
    let listed = match signed.signer.binary_id.as_deref().zip(keyring) {
        Some((bytes, keyring)) => keyring.spelling(named, bytes),
        None => named,
    };
    if listed != expected {
        return Err(
            Reason::KeyMismatch.because(format!("its topic names another key, {expected:?}"))
        );
    }
    Ok(Cow::Borrowed(signed))
}
