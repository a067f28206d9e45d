//! Affine arithmetic in rounds. A round adds one point to each of many sums, or doubles them, and
//! shares one inversion among them. So an addition costs six multiplications, and a doubling seven.

use crate::field::{Field, Lanes, Sum};
use crate::point::{Affine, Coefficients};

/// Additions that should share an inversion. More would not fit the second-level cache.
pub const ADDITIONS_PER_ROUND: usize = 1024;

/// The points that a round adds, by the position of their sum.
pub trait Addends<F> {
    fn get(&self, position: usize) -> Affine<F>;

    /// Called once per position, after every `get` and amid the round's arithmetic: the moment to
    /// prefetch the next round's addend.
    fn prepare_next_round(&self, _position: usize) {}
}

impl<F: Field> Addends<F> for &[Affine<F>] {
    #[inline(always)]
    fn get(&self, position: usize) -> Affine<F> {
        self[position]
    }
}

/// A chord or a tangent.
struct Line<F: Field> {
    run: F::Pair,
    /// The rise, times all earlier runs: over the product of all runs so far, it is the slope.
    scaled_rise: F,
}

/// Scratch space, kept from round to round.
pub struct Rounds<F: Field> {
    lines: Vec<Line<F>>,
    /// The position and lanes of each chord with no run, and the sum that it starts from.
    verticals: Vec<(usize, Lanes, Affine<F>)>,
}

impl<F: Field> Rounds<F> {
    pub fn new() -> Self {
        Self { lines: Vec::new(), verticals: Vec::new() }
    }

    /// Adds to each sum its addend. Lanes that meet P ± P are left as they were, and reported to
    /// `spoil` with their position; other lanes are not affected.
    pub fn add(
        &mut self,
        sums: &mut [Affine<F>],
        addends: &impl Addends<F>,
        spoil: &mut dyn FnMut(usize, Lanes),
    ) {
        let mut product = self.draw_chords(sums, addends, false);
        if product.is_zero_somewhere() {
            product = self.draw_chords(sums, addends, true);
        }
        let mut inverse = product.invert();
        F::compiled(
            #[inline(always)]
            || {
                for (position, (sum, chord)) in sums.iter_mut().zip(&self.lines).enumerate().rev() {
                    addends.prepare_next_round(position);
                    let slope = chord.scaled_rise * inverse;
                    inverse = chord.run * inverse;
                    *sum = sum.along_line(slope, slope.square() - sum.x - sum.x - chord.run);
                }
            },
        );
        for (position, lanes, before) in self.verticals.drain(..) {
            sums[position] = Affine::select(lanes, &before, &sums[position]);
            spoil(position, lanes);
        }
    }

    /// Gives the product of the runs. If `is_wary`, a run of zero is noted and counts as one.
    fn draw_chords(&mut self, sums: &[Affine<F>], addends: &impl Addends<F>, is_wary: bool) -> F {
        self.lines.clear();
        self.lines.reserve(sums.len());
        F::compiled(
            #[inline(always)]
            || {
                let mut product = F::one();
                for (position, sum) in sums.iter().enumerate() {
                    let addend = addends.get(position);
                    let (mut run, rise) = (addend.x - sum.x, addend.y - sum.y);
                    if is_wary {
                        run = self.sidestep(position, sum, run);
                    }
                    self.lines.push(Line { run, scaled_rise: rise * product });
                    product = run * product;
                }
                product
            },
        )
    }

    #[cold]
    fn sidestep(&mut self, position: usize, sum: &Affine<F>, run: F::Pair) -> F::Pair {
        F::compiled(
            #[inline(always)]
            || {
                let (run, zero) = (run.reduce(), sum.x.times::<0>().reduce());
                let vertical = run.zero_lanes();
                if vertical != 0 {
                    self.verticals.push((position, vertical, *sum));
                }
                run + F::select(vertical, F::one(), zero)
            },
        )
    }

    /// No tangent is vertical, since no point has order two.
    pub fn double(&mut self, points: &mut [Affine<F>], a: Coefficients<F>) {
        self.lines.clear();
        self.lines.reserve(points.len());
        F::compiled(
            #[inline(always)]
            || {
                let mut product = F::one();
                for (position, point) in points.iter().enumerate() {
                    let (run, rise) = (point.y + point.y, a.at(position).affine_rise(point.x));
                    self.lines.push(Line { run, scaled_rise: rise * product });
                    product = run * product;
                }
                let mut inverse = product.invert();
                for (point, tangent) in points.iter_mut().zip(&self.lines).rev() {
                    let slope = tangent.scaled_rise * inverse;
                    inverse = tangent.run * inverse;
                    *point = point.along_line(slope, slope.square() - point.x - point.x);
                }
            },
        );
    }
}
