//! Packs records into a batch of signatures, and remembers what each outcome will mean.

use std::ops::Range;

use foldhash::HashMap;
use sigfleet_ecdsa::{Batch, Curve, PublicKey};

use crate::fields::Value;
use crate::keyring::Keyring;
use crate::reason::{Reason, Refusal};
use crate::record::{Record, RecordFields};
use crate::trust::{Candidate, Policy, Trust};
use crate::{lines, public_key, render};

/// What it means if one signature of the batch holds.
pub struct Meaning {
    pub reason: Reason,
    pub needed_lenience: bool,
    /// In place of `Pending::names`, if the keyring lists this key under another id.
    pub names: Option<Range<usize>>,
}

pub struct Pending {
    pub lines_before: u64,
    /// Its rendered `id` and `key_id`, in `Parsed::names`.
    pub names: Range<usize>,
    /// Its signatures in the batch, one per key to try.
    pub signatures: Result<Range<usize>, Box<Refusal>>,
}

/// Records that wait for their signatures to be verified.
#[derive(Default)]
pub struct Parsed {
    pub batch: Batch,
    pub(crate) meanings: Vec<Meaning>,
    pub(crate) records: Vec<Pending>,
    pub(crate) names: Vec<u8>,
}

/// The readings of keys that records carry, by their bytes and stated curve. Devices repeat their
/// keys, and a compressed one costs a square root.
type KeyMemo = HashMap<(Vec<u8>, Option<Curve>), Result<Vec<PublicKey>, Refusal>>;

pub struct Reader<'a> {
    trust: Trust<'a>,
    key_memo: KeyMemo,
    parsed: Parsed,
}

impl<'a> Reader<'a> {
    /// `now` is the verifier's time, in Unix seconds.
    pub fn new(keyring: Option<&'a Keyring>, policy: Policy, now: f64) -> Self {
        Self {
            trust: Trust { keyring, policy, now },
            key_memo: KeyMemo::default(),
            parsed: Parsed::default(),
        }
    }

    pub fn read_json_lines(&mut self, data: &[u8]) {
        self.parsed.batch.reserve(lines::frame(data, usize::MAX).records);
        for (lines_before, line) in lines::records(data) {
            self.read_json(lines_before, line);
        }
    }

    /// Reads one record, unless `line` is blank.
    pub fn read_json_line(&mut self, lines_before: u64, line: &[u8]) {
        if let Some(record) = lines::record_on(line) {
            self.read_json(lines_before, record);
        }
    }

    fn read_json(&mut self, lines_before: u64, json: &[u8]) {
        let mut fields = RecordFields::default();
        match fields.read_json(json) {
            Ok(()) => self.read_fields(lines_before, &fields),
            Err(refusal) => {
                let signatures = Err(refusal.into());
                self.parsed.records.push(Pending { lines_before, names: 0..0, signatures });
            }
        }
    }

    pub fn read_fields(&mut self, lines_before: u64, fields: &RecordFields) {
        let Self { trust, key_memo, parsed } = self;
        let [id, key_id, ..] = fields.all();
        let (id, mut key_id) = (id.map(|id| id.value), key_id.and_then(|field| field.label().ok()));
        let signatures = Record::decode(fields).and_then(|record| {
            let candidates = trust.candidates(&record, carried_key(&record, key_memo)?)?;
            key_id = candidates[0].id.or(key_id);
            parsed.push_signatures(&record, id, &candidates, trust.policy)
        });
        let (names, signatures) = (parsed.push_names(id, key_id), signatures.map_err(Box::new));
        parsed.records.push(Pending { lines_before, names, signatures });
    }

    pub fn finish(self) -> Parsed {
        self.parsed
    }
}

fn carried_key<'a>(
    record: &Record,
    memo: &'a mut KeyMemo,
) -> Result<Option<&'a [PublicKey]>, Refusal> {
    let Some(bytes) = &record.public_key else { return Ok(None) };
    let readings = memo
        .entry((bytes.to_vec(), record.curve))
        .or_insert_with(|| public_key::readings(bytes, record.curve));
    readings.as_deref().map(Some).map_err(Refusal::clone)
}

impl Parsed {
    fn push_names(&mut self, id: Option<&Value>, key_id: Option<&str>) -> Range<usize> {
        let start = self.names.len();
        render::names(&mut self.names, id, key_id);
        start..self.names.len()
    }

    /// Keys out of force are tried too, after those in force, to tell a retired key from a forger.
    fn push_signatures(
        &mut self,
        record: &Record,
        id: Option<&Value>,
        candidates: &[Candidate],
        policy: Policy,
    ) -> Result<Range<usize>, Refusal> {
        if let Some(objection) = candidates[0].objection {
            return Err(objection.into());
        }
        let start = self.meanings.len();
        let mut first_refusal = None;
        for (place, candidate) in candidates.iter().enumerate() {
            match self.push_signature(record, candidate, policy) {
                Ok(meaning) => {
                    let is_renamed = place > 0 && candidate.id != candidates[0].id;
                    let names = is_renamed.then(|| self.push_names(id, candidate.id));
                    self.meanings.push(Meaning { names, ..meaning });
                }
                Err(refusal) => _ = first_refusal.get_or_insert(refusal),
            }
        }
        let pushed = start..self.meanings.len();
        first_refusal.filter(|_| pushed.is_empty()).map_or(Ok(pushed), Err)
    }

    fn push_signature(
        &mut self,
        record: &Record,
        candidate: &Candidate,
        policy: Policy,
    ) -> Result<Meaning, Refusal> {
        let curve = candidate.key.curve();
        let signature = record.signature.decode(curve, policy.lenient_der)?;
        let digest = record.content.digest(candidate.hash)?;
        self.batch.push(candidate.key, digest.bytes(), signature.r, signature.s, record.hint);
        let is_refused_s = policy.low_s && signature.s > curve.params().n.shr_vartime(1);
        let reason =
            candidate.objection.unwrap_or(if is_refused_s { Reason::HighS } else { Reason::Valid });
        Ok(Meaning { reason, needed_lenience: signature.needed_lenience, names: None })
    }
}
