//! The sizes through which tables grow with their traffic.
//!
//! A size is earned by about as many signatures as would have saved what it costs to build, so no
//! pattern of keys costs much more than keys that never return. The figures are for 256 bits, in
//! additions; a doubling counts as 7/6.

use sigfleet_arithmetic::Curve;
use sigfleet_arithmetic::mul::comb::Comb;

/// A size of table, and the traffic that earns it.
#[derive(Clone, Copy)]
pub struct Size {
    pub uses_to_earn: usize,
    teeth: usize,
    rows: usize,
}

pub const TABLE_SIZES: usize = 6;

/// The first is thrown away after use. A table of several rows is no power of two in size, or the
/// same row of very many would compete for the same cache sets.
#[rustfmt::skip]
pub const KEY_SIZES: [Size; TABLE_SIZES] = [
    //                                Memory    To build  A signature
    Size::new(0, 5, 1),           //    1 KiB        260          112
    Size::new(2, 6, 1),           //    2 KiB        290           92
    Size::new(8, 7, 3),           //   12 KiB        510           53
    Size::new(64, 9, 5),          //   80 KiB      1,600           36
    Size::new(2_048, 11, 6),      //  384 KiB      6,500           28
    Size::new(16_384, 13, 5),     // 1.25 MiB     21,000           24
];

/// G shares the key's doublings, so a signature costs it 30, 20 or 16 additions. The last takes 8 MiB.
pub const GENERATOR_SIZES: [Size; 3] =
    [Size::new(0, 9, 5), Size::new(3_000, 13, 5), Size::new(50_000, 16, 4)];

impl Size {
    const fn new(uses_to_earn: usize, teeth: usize, rows: usize) -> Self {
        Self { uses_to_earn, teeth, rows }
    }

    pub fn comb(self, curve: Curve) -> Comb {
        self.comb_for(curve.bits())
    }

    /// For odd scalars of up to `bits`.
    pub fn comb_for(self, bits: usize) -> Comb {
        // A row's entries must be distinct, which limits its teeth only on a toy curve.
        Comb::new(self.teeth.min(bits.max(4) - 2), self.rows, bits)
    }
}

/// The index of the largest of `sizes` that `uses` have earned.
pub fn earned(sizes: &[Size], uses: usize) -> usize {
    sizes.partition_point(|size| size.uses_to_earn <= uses) - 1
}
