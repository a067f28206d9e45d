//! All that the reader knows of a signature scheme: it reads a key, takes signatures into a batch,
//! and verifies the batch.

use std::any::Any;
use std::borrow::Cow;
use std::hash::Hasher;
use std::sync::Arc;

use crate::bytes::fields::{Field, owned};
use crate::bytes::hash::Hash;
use crate::reason::{Reason, Refusal, Result};

/// A curve, by its standard name.
pub type Curve = &'static str;
/// Whether a signature holds, or why not.
pub type Answer = Result<()>;

/// A signature scheme. Each is a row of the table in this folder's `mod.rs`.
pub trait Scheme: Sync {
    /// Every key that `bytes` can mean: at least one.
    fn read_key(&self, id: SchemeId, bytes: &[u8], curve: Option<Curve>) -> Result<Vec<Key>>;

    /// Whether a key for which no scheme is stated is this one's, sound or not. Any that no
    /// scheme recognises is the default's.
    fn recognises(&self, _bytes: &[u8], _curve: Option<Curve>) -> bool {
        false
    }

    /// The name of the scheme that has this one's keys, if they serve others too.
    fn key_scheme_name(&self) -> Option<&'static str> {
        None
    }

    /// Whether its signatures go to the caller, with those of the external schemes.
    fn is_delegated(&self) -> bool {
        false
    }

    /// `external_names` are `Options::schemes`.
    fn new_batch(&self, policy: Policy, external_names: &[String]) -> Box<dyn Batch>;

    /// Reads the `curve` and `hash` fields, which mean nothing to a scheme whose keys fix both.
    fn read_parameters(&self, _curve: Option<Field>, _hash: Option<Field>) -> Result<Parameters> {
        Ok(Parameters::default())
    }

    /// Its `alg` values in JWS and COSE, each with the curve and hash that it implies.
    fn algorithms(&self) -> &'static [(Alg<'static>, Option<Curve>, Option<Hash>)] {
        &[]
    }

    /// How to read a JWK of this `kty`, if it is the scheme's.
    fn jwk_reader(&self, _kty: &str) -> Option<JwkReader> {
        None
    }
}

/// Turns a JWK, given as a look-up of its members, into bytes for `Scheme::read_key`.
pub type JwkReader = for<'a> fn(&dyn Fn(&str) -> Option<Field<'a>>) -> Result<Vec<u8>>;

/// Signatures of one scheme that wait to be verified together.
pub trait Batch: Any + Send + Sync {
    fn reserve(&mut self, _signatures: usize) {}

    /// Adds a signature under one key, unless it cannot be read.
    fn push(&mut self, signed: &Signed, key: &Candidate) -> Result<Remarks>;

    /// Called after the last `push`.
    fn close(&mut self) {}

    /// One answer for each signature, in order.
    fn verify(&self, delegated: Delegated) -> Vec<Answer>;
}

/// The answers of the schemes whose arithmetic the caller runs, because it holds their backends.
#[derive(Clone, Copy)]
pub struct Delegated<'a> {
    pub ecdsa: &'a [bool],
    pub external: &'a [Answer],
    /// The caller's backend and tables, for the other schemes that can use them.
    pub verifier: &'a sigfleet_ecdsa::Verifier,
}

/// What is unusual about a signature that could be read.
#[derive(Clone, Copy, Default)]
pub struct Remarks {
    pub needed_lenient_der: bool,
    /// Why the policy refuses it even if it holds.
    pub objection: Option<Reason>,
}

/// Which weak or unusual signatures the verifier accepts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub lenient_der: bool,
    pub low_s: bool,
    /// Anyone can make up a digest and a signature that match a given key.
    pub allow_digest: bool,
    pub allow_sha1: bool,
}

/// Names a scheme by its position, in the table or in `Options::schemes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemeId {
    BuiltIn(u8),
    External(u8),
}

/// The `alg` of an envelope.
#[derive(Clone, Copy, PartialEq)]
pub enum Alg<'a> {
    Jws(&'a str),
    Cose(i128),
}

/// How a signature was made, as far as a record, an envelope or a keyring says.
#[derive(Clone, Copy, Default)]
pub struct Parameters {
    pub scheme: Option<SchemeId>,
    pub curve: Option<Curve>,
    pub hash: Option<Hash>,
}

/// One signature of a record, and what the record says of its key.
#[derive(Clone)]
pub struct Signed<'a> {
    pub signer: Signer<'a>,
    pub content: Content<'a>,
    /// The device's own data, if the signed bytes wrap it.
    pub payload: Option<Cow<'a, [u8]>>,
    pub signature: Encoded<'a>,
    pub hint: Option<u8>,
    /// It repeats the signature before it under another key id, to be used if that one is unknown.
    pub is_fallback: bool,
    pub ocmf: Option<OcmfMembers>,
}

/// Where `PG`, `MS` and `RD` start and end in an OCMF payload, which saves the audit a search.
pub type OcmfMembers = [(u32, u32); 3];

/// What a record says of its key.
#[derive(Clone, Default)]
pub struct Signer<'a> {
    pub key_id: Option<Cow<'a, str>>,
    /// The id's own bytes, if it is not text by nature. A keyring may list them in hex or base64.
    pub binary_id: Option<Box<[u8]>>,
    pub public_key: Option<Cow<'a, [u8]>>,
    /// An envelope's certificates, end to end. A fault in them counts only if they are needed.
    pub chain: Option<Box<Result<Vec<u8>>>>,
    pub parameters: Parameters,
}

/// What was signed.
#[derive(Clone)]
pub enum Content<'a> {
    Message(Cow<'a, [u8]>),
    Digest(Cow<'a, [u8]>),
}

/// A signature as a record gives it. Only its scheme can decode it.
#[derive(Clone)]
pub enum Encoded<'a> {
    Whole(Cow<'a, [u8]>),
    /// Of fixed width, which is all that JWS and COSE allow.
    Fixed(Cow<'a, [u8]>),
    Parts {
        r: Cow<'a, [u8]>,
        s: Cow<'a, [u8]>,
    },
}

impl Signed<'_> {
    /// The device's own data. `None` if the record has only a digest of it.
    pub(crate) fn message(&self) -> Option<&[u8]> {
        match (&self.payload, &self.content) {
            (Some(message), _) | (None, Content::Message(message)) => Some(message),
            (None, Content::Digest(_)) => None,
        }
    }

    /// A copy that outlives its record, without the payload.
    pub(crate) fn to_owned(&self) -> Signed<'static> {
        let Signer { key_id, binary_id, public_key, chain, parameters } = &self.signer;
        let (key_id, public_key) = (key_id.as_deref().map(owned), public_key.as_deref().map(owned));
        let content = match &self.content {
            Content::Message(message) => Content::Message(owned(message)),
            Content::Digest(digest) => Content::Digest(owned(digest)),
        };
        let signature = match &self.signature {
            Encoded::Whole(bytes) => Encoded::Whole(owned(bytes)),
            Encoded::Fixed(bytes) => Encoded::Fixed(owned(bytes)),
            Encoded::Parts { r, s } => Encoded::Parts { r: owned(r), s: owned(s) },
        };
        let (binary_id, chain) = (binary_id.clone(), chain.clone());
        let signer = Signer { key_id, binary_id, public_key, chain, parameters: *parameters };
        Signed { signer, content, payload: None, signature, ..*self }
    }

    /// For a scheme that takes neither a digest, nor r and s.
    pub(crate) fn message_and_signature(&self, scheme: &str) -> Result<(&[u8], &[u8])> {
        match (&self.content, &self.signature) {
            (Content::Message(message), Encoded::Whole(bytes) | Encoded::Fixed(bytes)) => {
                Ok((message, bytes))
            }
            _ => Err(Reason::BadField.because(format!(
                "{scheme} takes a message and a signature, not digest_hex, r or s"
            ))),
        }
    }
}

/// A key to try on a signature.
pub struct Candidate<'a> {
    /// Its id in the keyring or its certificate, and its position in the keyring.
    pub id: Option<&'a str>,
    pub place: Option<u32>,
    pub key: &'a Key,
    /// As the entry or the record names it, or else the key's.
    pub scheme: SchemeId,
    pub hash: Hash,
    /// Why the record is untrusted even if this key signed it.
    pub objection: Option<Reason>,
    /// The same in words, where the reason does not say it all.
    pub detail: &'a str,
}

/// A public key of any scheme.
#[derive(Clone)]
pub struct Key {
    pub scheme: SchemeId,
    pub data: Arc<dyn KeyData>,
}

/// A key in its scheme's own form.
pub trait KeyData: Any + Send + Sync {
    /// Bytes that `Scheme::read_key` reads back: the SPKI, where there is one.
    fn to_bytes(&self) -> Vec<u8>;

    fn curve(&self) -> Option<Curve>;

    /// Equal for all keys with one secret, whatever their scheme, so that a revocation finds them.
    fn identity(&self) -> [u8; 32];

    fn equals(&self, other: &Key) -> bool;
}

impl Key {
    /// The key's data, if it is a `T`.
    pub(crate) fn downcast<T: KeyData>(&self) -> Option<&T> {
        (&*self.data as &dyn Any).downcast_ref()
    }

    pub fn fingerprint(&self) -> String {
        format!("sha256:{}", const_hex::encode(Hash::Sha256.of(&self.data.to_bytes()).bytes()))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.scheme == other.scheme && self.data.equals(other)
    }
}

impl std::hash::Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.data.identity());
    }
}

#[inline]
pub fn answer(holds: bool) -> Answer {
    if holds { Ok(()) } else { Err(Reason::BadSignature.into()) }
}

pub fn bad_key(why: impl std::fmt::Display) -> Refusal {
    Reason::BadKey.because(format!("public_key {why}"))
}
