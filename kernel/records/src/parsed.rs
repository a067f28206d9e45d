//! Records that wait for their signatures to be verified, and what each answer will mean.

use std::ops::Range;

use sigfleet_ecdsa::Batch;

use crate::framing::Span;
use crate::reason::{Reason, Refusal};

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
    /// In place of `Pending::names`, if the keyring lists this key under another id.
    pub names: Option<Range<usize>>,
}

pub struct Pending {
    pub span: Span,
    /// Its rendered `id` and `key_id`, in `Parsed::names`.
    pub names: Range<usize>,
    /// One for each signature and key to try.
    pub meanings: Result<Range<usize>, Box<Refusal>>,
}

#[derive(Default)]
pub struct Parsed {
    pub batch: Batch,
    pub claims: Vec<Claim>,
    pub(crate) meanings: Vec<Meaning>,
    pub(crate) records: Vec<Pending>,
    pub(crate) names: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Answers<'a> {
    /// Whether each signature of the batch holds.
    pub holds: &'a [bool],
    /// Why each claim fails, if it does.
    pub faults: &'a [Option<Refusal>],
}

impl Parsed {
    pub(crate) fn assert_answered(&self, answers: Answers) {
        let asked = (self.batch.signatures().len(), self.claims.len());
        assert_eq!((answers.holds.len(), answers.faults.len()), asked, "one answer per signature");
    }

    /// The best of a record's signatures that hold, or else why none does.
    pub(crate) fn outcome<'a>(
        &'a self,
        record: &'a Pending,
        answers: Answers<'a>,
    ) -> Result<&'a Meaning, &'a Refusal> {
        let tried = &self.meanings[record.meanings.as_ref().map_err(Box::as_ref)?.clone()];
        let outcomes = tried.iter().map(|meaning| match meaning.check {
            Check::InBatch(at) => answers.holds[at].then_some(meaning).ok_or(&BAD_SIGNATURE),
            Check::InClaims(at) => answers.faults[at].as_ref().map_or(Ok(meaning), Err),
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
