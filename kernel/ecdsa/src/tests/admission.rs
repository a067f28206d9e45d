//! Who gets which table. Keys here are only counted, and their tables are all one stand-in.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sigfleet_arithmetic::CurveOps;

use super::oracle::{Oracle, UNLIMITED};
use crate::admission::{Cache, Lookup, footprint};
use crate::sizes::KEY_SIZES;
use crate::{Backend, Curve, PublicKey, TableUse, tables};

const CURVE: Curve = Curve::P192;

struct Fleet {
    cache: Cache,
    keys: Vec<PublicKey>,
    limit: usize,
}

impl Fleet {
    fn new(keys: usize, limit: usize) -> Self {
        let oracle = Oracle::new(CURVE);
        let keys = (1..=keys).map(|secret| oracle.key(&secret.into())).collect();
        Self { cache: Cache::new(limit, None), keys, limit }
    }

    /// The size that the key earned just now, if any.
    fn send(&mut self, key: usize, uses: usize) -> Option<usize> {
        let key = &self.keys[key];
        let Lookup::Earned(size) = self.cache.visit(key, uses) else { return None };
        let (ops, point) =
            (CurveOps::new(Backend::PORTABLE, Curve::Toy), PublicKey::generator(Curve::Toy));
        let table = tables::build(&ops, &[&point], KEY_SIZES[0].comb(Curve::Toy)).remove(0);
        self.cache.install(key, size, &Arc::new(table));
        assert!(self.cache.usage.bytes <= self.limit);
        Some(size)
    }
}

#[test]
fn a_table_grows_through_each_size_as_its_uses_add_up() {
    let mut fleet = Fleet::new(2, UNLIMITED);
    let grew = (1..20_000).filter_map(|uses| Some((uses, fleet.send(0, 1)?)));
    assert_eq!(grew.collect::<Vec<_>>(), [(2, 1), (8, 2), (64, 3), (2_048, 4), (16_384, 5)]);
    assert_eq!(fleet.send(1, 100), Some(3), "a burst skips the smaller sizes");
    let bytes = footprint(CURVE, 5) + footprint(CURVE, 3);
    assert_eq!(fleet.cache.usage, TableUse { bytes, built: 2, evicted: 0 });
}

#[test]
fn only_a_clearly_busier_key_evicts_another() {
    let mut fleet = Fleet::new(3, 2 * footprint(CURVE, 1));
    for turn in 0..150 {
        fleet.send(turn % 3, 4);
    }
    assert_eq!((fleet.cache.usage.built, fleet.cache.usage.evicted), (2, 0));
    assert_eq!(fleet.send(2, 1_000), Some(1));
    assert_eq!(fleet.cache.usage.evicted, 1);
}

#[test]
fn a_table_in_use_or_unfinished_is_not_evicted() {
    let mut fleet = Fleet::new(2, footprint(CURVE, 1));
    assert!(matches!(fleet.cache.visit(&fleet.keys[0], 2), Lookup::Earned(1)));
    assert!(matches!(fleet.cache.visit(&fleet.keys[0], 1), Lookup::Missing));
    assert_eq!(fleet.send(1, 1_000), None);

    let mut fleet = Fleet::new(2, 3 * footprint(CURVE, 2) / 2);
    fleet.send(0, 2);
    assert!(matches!(fleet.cache.visit(&fleet.keys[0], 6), Lookup::Earned(2)));
    assert_eq!((fleet.send(1, 1_000), fleet.cache.usage.evicted), (Some(1), 0));

    let mut fleet = Fleet::new(2, footprint(CURVE, 1));
    fleet.send(0, 2);
    let in_use = fleet.cache.visit(&fleet.keys[0], 1);
    assert_eq!(fleet.send(1, 1_000), None);
    drop(in_use);
    assert_eq!(fleet.send(1, 1), Some(1));
}

#[test]
fn a_busy_latecomer_gets_a_large_table_from_a_cache_full_of_idle_ones() {
    let mut fleet = Fleet::new(301, 4 * footprint(CURVE, 3));
    (0..300).for_each(|key| _ = fleet.send(key, 2));
    assert!(fleet.cache.usage.built < 300);
    assert_eq!(fleet.send(300, 2_000), Some(3));
}

#[test]
fn a_table_that_could_not_grow_asks_again_after_an_eighth_more_uses() {
    let mut fleet = Fleet::new(2, 3 * footprint(CURVE, 2) / 2);
    fleet.send(1, 2);
    fleet.send(0, 2);
    let in_use = fleet.cache.visit(&fleet.keys[1], 0);
    assert_eq!(fleet.send(0, 46), None);
    drop(in_use);
    assert_eq!(fleet.send(0, 5), None);
    assert_eq!(fleet.send(0, 1), Some(2));
}

#[test]
fn a_fleet_larger_than_the_cache_settles() {
    let mut fleet = Fleet::new(1_000, 300 * footprint(CURVE, 2));
    let mut rng = StdRng::seed_from_u64(8);
    let mut tables_built = |signatures| {
        // The key of rank k has a share near 1/k.
        let mut skewed = || 1_000f64.powf(rng.random()) as usize - 1;
        (0..signatures).filter(|_| fleet.send(skewed(), 1).is_some()).count()
    };
    tables_built(200_000);
    assert!(tables_built(100_000) < 200);
}
