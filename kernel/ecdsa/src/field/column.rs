//! Arithmetic on whole columns of residues, element by element.
//!
//! Each operation is one loop over vectors, so an algorithm can be written plainly, once, and run
//! on many inputs side by side. All rows share each inversion.

use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

use super::{Field, Lanes, Sum, invert_all, pack};
use crate::int::Int;

/// How long the columns of a long computation should be. A multiple of every lane count.
pub const ROWS_IN_CACHE: usize = 128;

/// Spare lanes of the last vector repeat the last row.
#[derive(Clone)]
pub struct Column<F>(Rc<Vec<F>>);

/// Some rows of a column, by vector.
#[derive(Clone)]
pub struct Rows(pub Vec<Lanes>);

impl Rows {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&lanes| lanes == 0)
    }

    pub fn contains<F: Field>(&self, row: usize) -> bool {
        self.0[row / F::LANES] >> (row % F::LANES) & 1 == 1
    }

    pub fn include(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(lanes, more)| *lanes |= more);
    }

    pub fn restrict_to(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(lanes, kept)| *lanes &= kept);
    }
}

impl<F> From<Vec<F>> for Column<F> {
    fn from(vectors: Vec<F>) -> Self {
        Self(Rc::new(vectors))
    }
}

impl<F: Field> Column<F> {
    pub fn of<'a, T>(items: &'a [T], value: impl Fn(&'a T) -> &'a Int) -> Self {
        pack(items, value).into()
    }

    /// A column as long as this one, with `value` in every row.
    pub fn filled(&self, value: &Int) -> Self {
        vec![F::splat(value); self.0.len()].into()
    }

    pub fn vectors(&self) -> &[F] {
        &self.0
    }

    /// The first `rows` values.
    pub fn to_ints(&self, rows: usize) -> Vec<Int> {
        let mut values = Vec::with_capacity(self.0.len() * F::LANES);
        self.0.iter().for_each(|vector| vector.to_ints(|value| values.push(value)));
        values.truncate(rows);
        values
    }

    #[inline(always)]
    fn generate<T>(&self, of_vector: impl Fn(usize, F) -> T) -> Vec<T> {
        F::compiled(
            #[inline(always)]
            || {
                let mut results = Vec::with_capacity(self.0.len());
                for (position, &vector) in self.0.iter().enumerate() {
                    results.push(of_vector(position, vector));
                }
                results
            },
        )
    }

    #[inline(never)]
    pub fn square(&self) -> Self {
        self.generate(
            #[inline(always)]
            |_, vector| vector.square(),
        )
        .into()
    }

    /// (value + `shift`)·`scale`
    pub fn shifted_and_scaled(&self, shift: &Int, scale: &Int) -> Self {
        let (shift, scale) = (F::splat(shift), F::splat(scale));
        self.generate(
            #[inline(always)]
            |_, vector| (vector + shift) * scale,
        )
        .into()
    }

    pub fn negate(&self) -> Self {
        self.generate(
            #[inline(always)]
            |_, vector| vector.negate(),
        )
        .into()
    }

    #[inline(never)]
    pub fn zero_rows(&self) -> Rows {
        Rows(self.generate(
            #[inline(always)]
            |_, vector| vector.zero_lanes(),
        ))
    }

    pub fn equal_rows(&self, other: &Self) -> Rows {
        (self - other).zero_rows()
    }

    #[inline(never)]
    pub fn select(rows: &Rows, inside: &Self, outside: &Self) -> Self {
        inside
            .generate(
                #[inline(always)]
                |position, vector| F::select(rows.0[position], vector, outside.0[position]),
            )
            .into()
    }

    /// Rows that are zero get 1, and are added to `zeros`.
    pub fn inverse(&self, zeros: &mut Rows) -> Self {
        let zero_rows = self.zero_rows();
        zeros.include(&zero_rows);
        let mut inverses = self.generate(
            #[inline(always)]
            |position, vector| F::select(zero_rows.0[position], F::one(), vector),
        );
        invert_all(&mut inverses);
        inverses.into()
    }

    /// The inverse of a column that has no zero.
    pub fn reciprocal(&self) -> Self {
        let mut inverses = self.0.to_vec();
        invert_all(&mut inverses);
        inverses.into()
    }
}

macro_rules! operator {
    ($operator:ident $method:ident: |$a:ident, $b:ident| $result:expr) => {
        impl<F: Field> $operator for &Column<F> {
            type Output = Column<F>;

            #[inline(never)]
            fn $method(self, other: Self) -> Column<F> {
                debug_assert_eq!(self.0.len(), other.0.len());
                self.generate(
                    #[inline(always)]
                    |position, $a| {
                        let $b = other.0[position];
                        $result
                    },
                )
                .into()
            }
        }
    };
}
operator!(Add add: |a, b| (a + b).reduce());
operator!(Sub sub: |a, b| (a - b).reduce());
operator!(Mul mul: |a, b| a * b);
