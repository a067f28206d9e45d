//! The table of signature schemes. A new scheme is a module that implements `interface::Scheme`,
//! and a row here.

pub mod ecdsa;
mod ed25519;
pub mod external;
pub mod interface;
mod key_info;
mod mldsa;
mod rsa;

pub use key_info::is_certificate;

use std::any::Any;

use crate::bytes::fields::Field;
use crate::reason::{Reason, Result};
use interface::{
    Alg, Answer, Batch, Delegated, JwkReader, Key, Parameters, Policy, Scheme, SchemeId, bad_key,
};

/// The first is the default.
static BUILT_IN: &[(&str, &dyn Scheme)] = &[
    ("ecdsa", &ecdsa::Ecdsa),
    ("ed25519", &ed25519::Ed25519),
    ("rsa", &rsa::Rsa::EitherPadding),
    ("rsa-pkcs1", &rsa::Rsa::Pkcs1),
    ("rsa-pss", &rsa::Rsa::Pss),
    ("ml-dsa", &mldsa::MlDsa),
];

fn built_in() -> impl Iterator<Item = SchemeId> + Clone {
    (0..BUILT_IN.len() as u8).map(SchemeId::BuiltIn)
}

impl SchemeId {
    pub const DEFAULT: Self = Self::BuiltIn(0);

    /// `external_names` are `Options::schemes`.
    pub fn name(self, external_names: &[String]) -> &str {
        match self {
            Self::BuiltIn(row) => BUILT_IN[usize::from(row)].0,
            Self::External(place) => &external_names[usize::from(place)],
        }
    }

    /// The scheme of the keys that serve this one.
    #[inline]
    pub fn key_scheme(self) -> Self {
        let named = |name| built_in().find(|id| id.name(&[]) == name).expect("it is in the table");
        self.scheme().key_scheme_name().map_or(self, named)
    }

    /// Where its batch is. Those that the caller verifies share one, after the table's.
    #[inline]
    fn row(self) -> usize {
        match self {
            Self::DEFAULT => 0,
            Self::BuiltIn(row) if !self.scheme().is_delegated() => row.into(),
            _ => BUILT_IN.len(),
        }
    }

    fn scheme(self) -> &'static dyn Scheme {
        if let Self::BuiltIn(row) = self {
            BUILT_IN[usize::from(row)].1
        } else {
            &external::External
        }
    }
}

/// Reads the `scheme`, `curve` and `hash` fields of a record or a keyring entry.
#[inline(always)]
pub fn read_parameters(
    fields: [Option<Field>; 3],
    external_names: &[String],
) -> Result<Parameters> {
    let [scheme, curve, hash] = fields;
    if scheme.or(curve).or(hash).is_none() {
        return Ok(Parameters::default());
    }
    let all = built_in().chain((0..external_names.len() as u8).map(SchemeId::External));
    let named =
        |name: &str| all.clone().find(|id| id.name(external_names).eq_ignore_ascii_case(name));
    let names = all.clone().map(|id| id.name(external_names));
    let scheme =
        scheme.map(|field| field.choice(named, Reason::UnknownScheme, names)).transpose()?;
    let with_curve = || {
        let stated = curve?.text().ok()?;
        built_in().find(|id| {
            let mut curves = id.scheme().algorithms().iter().filter_map(|(_, curve, _)| *curve);
            curves.any(|curve| curve == stated || curve.eq_ignore_ascii_case(stated))
        })
    };
    let reader = scheme.or_else(with_curve).unwrap_or(SchemeId::DEFAULT);
    let parameters = reader.scheme().read_parameters(curve, hash)?;
    Ok(Parameters { scheme, ..parameters })
}

/// Every key that `bytes` can mean.
pub fn read_key(bytes: &[u8], stated: Parameters) -> Result<Vec<Key>> {
    let bytes = key_info::without_issuers(bytes);
    let recognised = || built_in().find(|id| id.scheme().recognises(bytes, stated.curve));
    let id = stated.scheme.or_else(recognised).unwrap_or(SchemeId::DEFAULT).key_scheme();
    id.scheme().read_key(id, bytes, stated.curve)
}

/// The one key among those that `read_key` gave.
pub fn only_key(keys: &[Key]) -> Result<&Key> {
    let [key] = keys else {
        let curves = Vec::from_iter(keys.iter().filter_map(|key| key.data.curve()));
        return Err(bad_key(format_args!("lies on {}; add a curve field", curves.join(" and "))));
    };
    Ok(key)
}

/// Every `alg` that an envelope may name, and what it implies.
pub fn algorithms() -> impl Iterator<Item = (Alg<'static>, Parameters)> {
    built_in().flat_map(|id| {
        let rows = id.scheme().algorithms().iter();
        rows.map(move |&(alg, curve, hash)| (alg, Parameters { scheme: Some(id), curve, hash }))
    })
}

pub fn algorithm(alg: Alg) -> Option<Parameters> {
    algorithms().find_map(|(known, parameters)| (known == alg).then_some(parameters))
}

/// With the scheme of the keys that it reads.
pub fn jwk_reader(kty: &str) -> Option<(SchemeId, JwkReader)> {
    built_in().find_map(|id| Some((id, id.scheme().jwk_reader(kty)?)))
}

/// One batch for each scheme.
pub struct Batches(Vec<Box<dyn Batch>>);

impl Batches {
    pub(crate) fn new(policy: Policy, external_names: &[String]) -> Self {
        let rows = built_in().chain([SchemeId::External(0)]);
        Self(rows.map(|id| id.scheme().new_batch(policy, external_names)).collect())
    }

    /// The batch of a scheme that the caller verifies.
    pub fn get<B: Batch>(&self) -> &B {
        let found = self.0.iter().rev().find_map(|batch| (&**batch as &dyn Any).downcast_ref());
        found.expect("every scheme has a batch")
    }

    #[inline]
    pub(crate) fn of(&mut self, scheme: SchemeId) -> &mut dyn Batch {
        &mut *self.0[scheme.row()]
    }

    pub(crate) fn close(&mut self) {
        self.0.iter_mut().for_each(|batch| batch.close());
    }

    /// Verifies all. Each call of the result gives the answer to a scheme's next signature.
    pub(crate) fn verify(&self, delegated: Delegated) -> impl FnMut(SchemeId) -> Answer + use<> {
        let mut answers = Vec::from_iter(self.0.iter().map(|it| it.verify(delegated).into_iter()));
        move |scheme| answers[scheme.row()].next().expect("there is one answer per signature")
    }
}
