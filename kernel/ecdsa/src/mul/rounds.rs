//! Affine additions in rounds. A round adds one point to each of many sums and shares one
//! inversion among them, so an addition costs six multiplications.

use crate::field::{Field, Lanes, Sum, invert_all};
use crate::point::{Affine, Coefficient};

/// Additions that should share an inversion. More would not fit the second-level cache.
pub const ADDITIONS_PER_ROUND: usize = 2048;

/// The points that a round adds, by the position of their sum.
pub trait Addends<F> {
    fn get(&self, position: usize) -> Affine<F>;

    /// Called exactly once per position, after every `get` and amid the round's arithmetic: the
    /// moment to find and prefetch the next round's addend.
    fn advance(&mut self, _position: usize) {}
}

/// A slice repeats if there are more sums than points.
impl<F: Field> Addends<F> for &[Affine<F>] {
    #[inline(always)]
    fn get(&self, position: usize) -> Affine<F> {
        self[position % self.len()]
    }
}

struct Chord<F> {
    run: F,
    /// The rise, times all earlier runs: over the product of all runs so far, it is the slope.
    scaled_rise: F,
}

/// Scratch space, kept from round to round.
pub struct Rounds<F> {
    chords: Vec<Chord<F>>,
}

impl<F: Field> Rounds<F> {
    pub fn new() -> Self {
        Self { chords: Vec::new() }
    }

    /// Adds to each sum its addend. Lanes that meet P ± P are reported to `spoil` with their
    /// position, and hold no meaningful point afterwards; other lanes are not affected.
    pub fn add(
        &mut self,
        sums: &mut [Affine<F>],
        addends: &mut impl Addends<F>,
        spoil: &mut dyn FnMut(usize, Lanes),
    ) {
        self.chords.clear();
        self.chords.reserve(sums.len());
        let product = F::compiled(
            #[inline(always)]
            || {
                let mut product = F::one();
                for (position, sum) in sums.iter().enumerate() {
                    let addend = addends.get(position);
                    let mut run = (addend.x - sum.x).reduce();
                    let vertical = run.zero_lanes();
                    if vertical != 0 {
                        spoil(position, vertical);
                        run = F::select(vertical, F::one(), run);
                    }
                    let scaled_rise = (addend.y - sum.y).reduce() * product;
                    self.chords.push(Chord { run, scaled_rise });
                    product = product * run;
                }
                product
            },
        );
        let mut inverse = product.invert();
        F::compiled(
            #[inline(always)]
            || {
                for (position, (sum, chord)) in sums.iter_mut().zip(&self.chords).enumerate().rev()
                {
                    addends.advance(position);
                    let slope = chord.scaled_rise * inverse;
                    inverse = inverse * chord.run;
                    *sum = sum.along_line(slope, chord.run);
                }
            },
        );
    }
}

/// Doubles each point, with one shared inversion. `a` repeats if there are more points.
pub fn double_all<F: Field>(points: &mut [Affine<F>], a: &[Coefficient<F>]) {
    let mut runs = Vec::with_capacity(points.len());
    F::compiled(
        #[inline(always)]
        || {
            for point in &*points {
                runs.push(point.y.times::<2>().reduce());
            }
            invert_all(&mut runs);
            for ((point, &inverse_run), a) in points.iter_mut().zip(&runs).zip(a.iter().cycle()) {
                let slope = a.tangent_rise(point.x, F::one()) * inverse_run;
                *point = point.along_line(slope, point.x.times::<0>().reduce());
            }
        },
    );
}
