//! Records that wait for their signatures to be verified, and what each answer will mean.

use std::ops::Range;

use sigfleet_ecdsa::Batch;

use crate::framing::Span;
use crate::reason::{Reason, Refusal};
use crate::verdict::{Detail, Id, Verdict};

static BAD_SIGNATURE: Refusal = Refusal { reason: Reason::BadSignature, detail: String::new() };

/// A signature of another scheme than ECDSA, for the caller to verify.
pub struct Claim {
    pub scheme: String,
    pub key: Box<[u8]>,
    pub message: Vec<u8>,
    pub signature: Vec<u8>,
}

/// Where a signature's answer will be.
#[derive(Clone, Copy)]
pub enum Check {
    InBatch(usize),
    InClaims(usize),
}

/// What it means if one signature holds under one key.
pub struct Meaning {
    pub check: Check,
    pub reason: Reason,
    pub counter: Option<u64>,
    pub needed_lenience: bool,
    /// The key's id, in `Parsed::names`.
    pub key_id: Option<Range<usize>>,
    /// Which of the record's signatures it is.
    pub signature: u32,
}

/// A record that waits for the answers about its signatures.
pub struct Pending {
    pub span: Span,
    /// These two are in `Parsed::names`. The key id is for a verdict in which no signature holds.
    pub id: Option<Range<usize>>,
    pub key_id: Option<Range<usize>>,
    pub id_is_json: bool,
    /// One for each signature and key to try.
    pub meanings: Result<Range<usize>, Box<Refusal>>,
}

#[derive(Default)]
pub struct Parsed {
    pub batch: Batch,
    pub claims: Vec<Claim>,
    pub(crate) meanings: Vec<Meaning>,
    pub(crate) records: Vec<Pending>,
    pub(crate) names: String,
}

#[derive(Clone, Copy)]
pub struct Answers<'a> {
    /// Whether each signature of the batch holds.
    pub holds: &'a [bool],
    /// Why each claim fails, if it does.
    pub faults: &'a [Option<Refusal>],
}

impl Parsed {
    /// Each record's verdict. `files` are the inputs' names, each with its first record's index.
    pub fn verdicts<'a>(
        &'a self,
        answers: Answers<'a>,
        files: &'a [(u64, String)],
    ) -> impl Iterator<Item = Verdict<'a>> {
        let asked = (self.batch.signatures().len(), self.claims.len());
        assert_eq!((answers.holds.len(), answers.faults.len()), asked, "one answer per signature");
        self.records.iter().map(move |record| {
            let Span { index, line } = record.span;
            let id = self.name(&record.id).map(|text| Id { text, is_json: record.id_is_json });
            let tried = record.meanings.as_ref().map(|range| &self.meanings[range.clone()]);
            match tried.map_err(Box::as_ref).and_then(|tried| Ok((answers.best(tried)?, tried))) {
                Ok((signer, tried)) => Verdict {
                    id,
                    key_id: self.name(&signer.key_id),
                    counter: signer.counter,
                    lenient_der: signer.needed_lenience,
                    cosigners: self.cosigners(signer, tried, answers),
                    ..Verdict::new(index, signer.reason)
                },
                Err(Refusal { reason, detail: text }) => {
                    let begun = &files[..files.partition_point(|&(first, _)| first <= index)];
                    let file = begun.last().map(|(_, name)| name.as_str());
                    let detail = (!text.is_empty()).then_some(Detail { file, line, text });
                    let key_id = self.name(&record.key_id);
                    Verdict { id, key_id, detail, ..Verdict::new(index, *reason) }
                }
            }
        })
    }

    #[inline]
    fn name(&self, range: &Option<Range<usize>>) -> Option<&str> {
        range.clone().map(|range| &self.names[range])
    }

    /// The id and counter of each valid signature besides the signer's.
    #[inline]
    fn cosigners(&self, signer: &Meaning, tried: &[Meaning], answers: Answers) -> Vec<(&str, u64)> {
        if tried.len() == 1 {
            return Vec::new();
        }
        let signatures = tried.chunk_by(|one, next| one.signature == next.signature);
        let others = signatures.filter(|keys| keys[0].signature != signer.signature);
        let holding = others.filter_map(|keys| answers.best(keys).ok());
        let valid = holding.filter(|meaning| meaning.reason == Reason::Valid);
        valid.filter_map(|meaning| self.name(&meaning.key_id).zip(meaning.counter)).collect()
    }
}

impl<'a> Answers<'a> {
    /// The best of the meanings whose signatures hold, or else why none does.
    #[inline]
    fn best(self, tried: &'a [Meaning]) -> Result<&'a Meaning, &'a Refusal> {
        let outcomes = tried.iter().map(|meaning| match meaning.check {
            Check::InBatch(at) => self.holds[at].then_some(meaning).ok_or(&BAD_SIGNATURE),
            Check::InClaims(at) => self.faults[at].as_ref().map_or(Ok(meaning), Err),
        });
        let rank = |outcome: &Result<&Meaning, &Refusal>| match outcome {
            Ok(meaning) if meaning.reason == Reason::Valid => 0,
            // What could not be checked might have been valid.
            Err(refusal) if refusal.reason == Reason::SchemeUnavailable => 1,
            Ok(_) => 2,
            Err(refusal) if refusal.reason == Reason::BadSignature => 3,
            Err(_) => 4,
        };
        outcomes.min_by_key(rank).expect("a record that is not refused has a signature")
    }
}
