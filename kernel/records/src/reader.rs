//! Packs records into a batch of signatures, each under every key that may have made it.

use std::ops::Range;

use crate::carried::CarriedKeys;
use crate::counter;
use crate::extraction::Extractor;
use crate::fields::Value;
use crate::framing::{Layout, Span};
use crate::keyring::Keyring;
use crate::options::Options;
use crate::packer::Packer;
use crate::parsed::{Check, Claim, Meaning, Parsed, Pending};
use crate::public_key::Key;
use crate::reason::{Reason, Refusal};
use crate::record::{self, Content, RecordFields, Signed};
use crate::signature::Encoded;
use crate::trust::{Candidate, Trust};

/// A signature's key id in `Parsed::names`, and whether any key can be tried.
type Attempt = (Option<Range<usize>>, Result<(), Refusal>);

pub struct Reader<'a> {
    options: &'a Options,
    trust: Trust<'a>,
    carried_keys: &'a mut CarriedKeys,
    packer: Packer,
    /// All but its batch, which the packer holds until the end.
    parsed: Parsed,
}

impl<'a> Reader<'a> {
    /// `now` is the verifier's time, in Unix seconds.
    pub fn new(
        keyring: Option<&'a Keyring>,
        options: &'a Options,
        now: f64,
        carried_keys: &'a mut CarriedKeys,
    ) -> Self {
        Self {
            options,
            trust: Trust { keyring, policy: options.policy, now },
            carried_keys,
            packer: Packer::default(),
            parsed: Parsed::default(),
        }
    }

    pub fn read<'r>(&mut self, layout: &Layout, records: impl Iterator<Item = (Span, &'r [u8])>) {
        let extractor = Extractor::new(layout, self.options);
        let count = records.size_hint().0;
        self.packer.reserve(count);
        self.parsed.records.reserve(count);
        self.parsed.meanings.reserve(count);
        let mut fields = RecordFields::default();
        for (span, record) in records {
            fields.clear();
            match extractor.extract(record, &mut fields) {
                Ok(()) => self.read_fields(span, &fields),
                Err(refusal) => {
                    self.parsed.records.push(Pending {
                        span,
                        id: None,
                        key_id: None,
                        id_is_json: false,
                        meanings: Err(refusal.into()),
                    });
                }
            }
        }
    }

    /// A record with several signatures is named after the first that can be tried, and refused
    /// only if none can.
    pub fn read_fields(&mut self, span: Span, fields: &RecordFields) {
        let (id, id_is_json) = self.parsed.push_id(fields.get("id").map(|id| id.value));
        let start = self.parsed.meanings.len();
        let mut first: Option<Attempt> = None;
        let mut number = 0;
        let decoded = record::decode(fields, self.options, |signed| {
            let is_known = |tried: &Result<(), Refusal>| {
                !tried.as_ref().is_err_and(|refusal| refusal.reason == Reason::UnknownKey)
            };
            if signed.as_ref().is_ok_and(|signed| signed.is_fallback)
                && first.as_ref().is_some_and(|(_, tried)| is_known(tried))
            {
                return;
            }
            number += 1;
            let (key_id, tried) = match signed {
                Ok(signed) => self.push_signed(signed, number),
                Err(refusal) => (None, Err(refusal)),
            };
            if first.as_ref().is_none_or(|(_, before)| interest(&tried) > interest(before)) {
                first = Some((key_id, tried));
            }
        });
        let (key_id, tried) = first.unwrap_or_else(|| {
            let key_id = fields.get("key_id").and_then(|field| field.label().ok());
            (self.parsed.push_name(key_id), decoded)
        });
        let tried = tried.map_err(|refusal| Box::new(self.options.fields.blame(refusal, fields)));
        let meanings = tried.map(|()| start..self.parsed.meanings.len());
        self.parsed.records.push(Pending { span, id, key_id, id_is_json, meanings });
    }

    pub fn finish(self) -> Parsed {
        Parsed { batch: self.packer.finish(), ..self.parsed }
    }

    /// `number` tells it from the record's other signatures.
    fn push_signed(&mut self, signed: &Signed, number: u32) -> Attempt {
        let Self { options, trust, carried_keys, packer, parsed } = self;
        let carried = carried_keys.of(&signed.signer);
        let candidates = carried.and_then(|carried| trust.candidates(signed, carried));
        let key_id = candidates.as_ref().ok().and_then(|candidates| candidates[0].id);
        let name = parsed.push_name(key_id.or(signed.signer.key_id.as_deref()));
        let tried = candidates.and_then(|candidates| {
            candidates[0].objection.map_or(Ok(()), |reason| Err(Refusal::from(reason)))?;
            let counter = options
                .counter
                .as_ref()
                .map(|name| counter::read(signed, name, options.limits.nesting))
                .transpose()?;
            // Keys out of force are tried too, after those in force, to tell a retired key from a forger.
            let mut tried = None;
            for (place, candidate) in candidates.iter().enumerate() {
                match parsed.push_check(packer, signed, candidate, options) {
                    Ok(meaning) => {
                        let is_renamed = place > 0 && candidate.id != key_id;
                        let key_id =
                            if is_renamed { parsed.push_name(candidate.id) } else { name.clone() };
                        parsed.meanings.push(Meaning {
                            key_id,
                            counter,
                            signature: number,
                            ..meaning
                        });
                        tried = Some(Ok(()));
                    }
                    Err(refusal) => _ = tried.get_or_insert(Err(refusal)),
                }
            }
            tried.expect("there is a candidate")
        });
        (name, tried)
    }
}

/// Of a record's signatures, one in RSA or by a stranger says less than one by a revoked key.
fn interest(tried: &Result<(), Refusal>) -> u8 {
    match tried.as_ref().map_err(|refusal| refusal.reason) {
        Err(Reason::UnknownAlgorithm) => 0,
        Err(Reason::UnknownKey) => 1,
        Err(_) => 2,
        Ok(()) => 3,
    }
}

impl Parsed {
    #[inline]
    fn push_name(&mut self, name: Option<&str>) -> Option<Range<usize>> {
        let start = self.names.len();
        self.names.push_str(name?);
        Some(start..self.names.len())
    }

    /// Also gives whether the id is JSON rather than a string.
    #[inline]
    fn push_id(&mut self, id: Option<&Value>) -> (Option<Range<usize>>, bool) {
        match id {
            Some(Value::Text(text)) => (self.push_name(Some(text)), false),
            Some(Value::Bytes(bytes)) => (self.push_name(Some(&const_hex::encode(bytes))), false),
            Some(Value::Number(json) | Value::Object(json) | Value::Other(json)) => {
                (self.push_name(Some(json)), true)
            }
            Some(Value::Null | Value::Unusable(_)) | None => (None, false),
        }
    }

    fn push_check(
        &mut self,
        packer: &mut Packer,
        signed: &Signed,
        candidate: &Candidate,
        options: &Options,
    ) -> Result<Meaning, Refusal> {
        let (check, needed_lenience, is_refused_s) = match candidate.key {
            Key::Ecdsa(key) => {
                let signature = signed.signature.decode(key.curve(), options.policy.lenient_der)?;
                let check = Check::InBatch(packer.push(signed, &signature, candidate, key)?);
                let is_refused_s =
                    options.policy.low_s && signature.s > key.curve().params().n.shr_vartime(1);
                (check, signature.needed_lenience, is_refused_s)
            }
            Key::Other { bytes, .. } => {
                let scheme = candidate.key.scheme().name(options).to_owned();
                let (Content::Message(message), Encoded::Whole(signature)) =
                    (&signed.content, &signed.signature)
                else {
                    return Err(Reason::BadField.because(format!(
                        "{scheme} takes a message and a signature, not digest_hex, r or s"
                    )));
                };
                self.claims.push(Claim {
                    scheme,
                    key: bytes.clone(),
                    message: message.to_vec(),
                    signature: signature.to_vec(),
                });
                (Check::InClaims(self.claims.len() - 1), false, false)
            }
        };
        let reason =
            candidate.objection.unwrap_or(if is_refused_s { Reason::HighS } else { Reason::Valid });
        Ok(Meaning { check, reason, needed_lenience, counter: None, key_id: None, signature: 0 })
    }
}
