//! Arithmetic on whole columns of residues, row by row.
//!
//! Each operation is one loop over vectors, so an algorithm can be written plainly, once, and run
//! on many inputs side by side. All rows share each inversion.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Range, Sub};
use std::rc::Rc;

use crate::field::roots::square_repeatedly;
use crate::field::traits::{Field, Lanes, Sum};
use crate::int::{self, Int};

/// How long the columns of a long computation should be. A multiple of every lane count.
pub const ROWS_IN_CACHE: usize = 128;

/// Residues modulo one prime, in whole vectors: spare lanes repeat the last row. Clones share them.
/// The columns of an operation must be of the same field and length.
#[derive(Clone)]
pub struct Column {
    field: &'static dyn FieldLoops,
    /// A `Vec` of that field's values.
    vectors: Rc<dyn Any>,
    rows: usize,
}

/// A set of rows, as a flag for each row of a column.
#[derive(Clone)]
pub struct Rows(pub Vec<bool>);

impl Rows {
    pub fn is_empty(&self) -> bool {
        !self.0.contains(&true)
    }

    pub fn contains(&self, row: usize) -> bool {
        self.0[row]
    }

    pub fn include(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(flag, more)| *flag |= more);
    }

    pub fn restrict_to(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(flag, kept)| *flag &= kept);
    }

    pub fn exclude(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(flag, dropped)| *flag &= !dropped);
    }
}

impl Column {
    /// A row for each item. Its value may exceed the modulus, but not its bit length.
    pub fn of<'a, T>(
        field: &dyn FieldLoops,
        items: &'a [T],
        value: impl Fn(&'a T) -> &'a Int,
    ) -> Self {
        Self::of_words(field, items.iter().map(|item| &value(item).as_words()[..]))
    }

    /// The same, for values as little-endian words: at least as many as the modulus has.
    pub fn of_words<'a>(field: &dyn FieldLoops, values: impl Iterator<Item = &'a [u64]>) -> Self {
        field.pack(&values.collect::<Vec<_>>())
    }

    /// One vector, with `value` in every lane.
    pub fn splat(field: &dyn FieldLoops, value: &Int) -> Self {
        field.pack(&[value.as_words()])
    }

    /// A column as long as this one, with `value` in every row.
    pub fn filled(&self, value: &Int) -> Self {
        let vector = Self::splat(self.field, value);
        if vector.rows == self.rows { vector } else { vector.repeat(self.vector_count()) }
    }

    pub fn field(&self) -> &'static dyn FieldLoops {
        self.field
    }

    /// Spare lanes included.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn vector_count(&self) -> usize {
        self.rows / self.field.lanes()
    }

    /// The vectors at these `positions`.
    pub fn slice(&self, positions: Range<usize>) -> Self {
        self.field.join(&[(self, positions)])
    }

    pub fn repeat(&self, times: usize) -> Self {
        Self::concat(std::iter::repeat_n(self, times))
    }

    /// The vectors of at least one column, end to end.
    pub fn concat<'a>(columns: impl Iterator<Item = &'a Self>) -> Self {
        let parts: Vec<_> = columns.map(|column| (column, 0..column.vector_count())).collect();
        parts[0].0.field.join(&parts)
    }

    /// Each row's least residue, in as many little-endian words as the modulus has.
    pub fn to_words(&self) -> Vec<u64> {
        self.field.unpack(self)
    }

    /// The first `rows` values.
    pub fn to_ints(&self, rows: usize) -> Vec<Int> {
        let width = int::word_count(self.field.modulus());
        self.to_words().chunks(width).take(rows).map(int::from_words).collect()
    }

    pub fn square(&self) -> Self {
        self.field.apply(Operation::Square, self, self)
    }

    pub fn negate(&self) -> Self {
        self.field.apply(Operation::Negate, self, self)
    }

    pub fn zero_rows(&self) -> Rows {
        self.field.zero_rows(self)
    }

    pub fn equal_rows(&self, other: &Self) -> Rows {
        (self - other).zero_rows()
    }

    pub fn select(rows: &Rows, inside: &Self, outside: &Self) -> Self {
        inside.field.apply(Operation::Select(rows), inside, outside)
    }

    /// Rows that are zero get 1, and are added to `zeros`.
    pub fn inverse(&self, zeros: &mut Rows) -> Self {
        let zero_rows = self.zero_rows();
        if zero_rows.is_empty() {
            return self.reciprocal();
        }
        zeros.include(&zero_rows);
        Self::select(&zero_rows, &self.filled(&Int::ONE), self).reciprocal()
    }

    /// The inverse of a column that has no zero.
    pub fn reciprocal(&self) -> Self {
        self.field.invert(self)
    }

    #[inline(never)]
    pub(crate) fn from_vectors<F: Field>(vectors: Vec<F>) -> Self {
        let rows = vectors.len() * F::LANES;
        Self { field: Loops::<F>::INSTANCE, vectors: Rc::new(vectors), rows }
    }

    #[inline(never)]
    pub(crate) fn vectors<F: Field>(&self) -> &[F] {
        self.vectors.downcast_ref::<Vec<F>>().expect("a column of this field")
    }

    #[inline(never)]
    pub(crate) fn vectors_mut<F: Field>(&mut self) -> &mut [F] {
        if Rc::strong_count(&self.vectors) > 1 {
            *self = self.repeat(1);
        }
        let vectors = Rc::get_mut(&mut self.vectors).expect("it has just been copied");
        vectors.downcast_mut::<Vec<F>>().expect("a column of this field")
    }
}

macro_rules! operator {
    ($operator:ident $method:ident) => {
        impl $operator for &Column {
            type Output = Column;

            fn $method(self, other: Self) -> Column {
                assert_eq!(self.rows, other.rows);
                self.field.apply(Operation::$operator, self, other)
            }
        }
    };
}
operator!(Add add);
operator!(Sub sub);
operator!(Mul mul);

/// What to make of each row of two columns. Some operations read only the first.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Add,
    Sub,
    Mul,
    Negate,
    Square,
    /// The first column in these rows, and the second elsewhere.
    Select(&'a Rows),
}

/// A prime field on one backend, as the loops behind `Column`.
pub trait FieldLoops {
    fn lanes(&self) -> usize;
    fn modulus(&self) -> &'static Int;
    fn pack(&self, values: &[&[u64]]) -> Column;
    fn unpack(&self, column: &Column) -> Vec<u64>;
    /// Some vectors of each column, end to end.
    fn join(&self, parts: &[(&Column, Range<usize>)]) -> Column;
    fn apply(&self, operation: Operation, a: &Column, b: &Column) -> Column;
    fn zero_rows(&self, column: &Column) -> Rows;
    fn invert(&self, column: &Column) -> Column;
}

/// The loops of the field `F`.
pub struct Loops<F>(PhantomData<F>);

impl<F: Field> Loops<F> {
    pub const INSTANCE: &'static Self = &Self(PhantomData);
}

impl<F: Field> FieldLoops for Loops<F> {
    fn lanes(&self) -> usize {
        F::LANES
    }

    fn modulus(&self) -> &'static Int {
        const { &F::MODULUS }
    }

    fn pack(&self, values: &[&[u64]]) -> Column {
        let mut vectors = Vec::with_capacity(values.len().div_ceil(F::LANES));
        for lanes in values.chunks(F::LANES) {
            vectors.push(F::from_words(lanes));
        }
        Column::from_vectors(vectors)
    }

    fn unpack(&self, column: &Column) -> Vec<u64> {
        let mut words = Vec::with_capacity(column.rows * F::WORDS);
        for vector in column.vectors::<F>() {
            vector.push_words(&mut words);
        }
        words
    }

    fn join(&self, parts: &[(&Column, Range<usize>)]) -> Column {
        let mut vectors = Vec::with_capacity(parts.len() * parts[0].1.len());
        for (column, positions) in parts {
            vectors.extend_from_slice(&column.vectors::<F>()[positions.clone()]);
        }
        Column::from_vectors(vectors)
    }

    fn apply(&self, operation: Operation, a: &Column, b: &Column) -> Column {
        let (a, b) = (a.vectors::<F>(), b.vectors::<F>());
        let mut results = Vec::with_capacity(a.len());
        F::compiled(
            #[inline(always)]
            || {
                for position in 0..a.len() {
                    let (a, b) = (&a[position], &b[position]);
                    results.push(match operation {
                        Operation::Add => (a.times::<1>() + *b).reduce(),
                        Operation::Sub => (a.times::<1>() - *b).reduce(),
                        Operation::Mul => *a * *b,
                        Operation::Negate => (a.times::<0>() - *a).reduce(),
                        Operation::Square => square_repeatedly(a, 1),
                        Operation::Select(rows) => {
                            let lanes = lanes_where(&rows.0[position * F::LANES..][..F::LANES]);
                            F::select(lanes, *a, *b)
                        }
                    });
                }
            },
        );
        Column::from_vectors(results)
    }

    fn zero_rows(&self, column: &Column) -> Rows {
        let mut flags = Vec::with_capacity(column.rows);
        for vector in column.vectors::<F>() {
            push_flags(zero_lanes(vector), F::LANES, &mut flags);
        }
        Rows(flags)
    }

    /// Montgomery's trick: three products a row, and one inversion for all.
    fn invert(&self, column: &Column) -> Column {
        let values = column.vectors::<F>();
        // Each starts as the product of all earlier values.
        let (mut inverses, mut product) = (Vec::with_capacity(values.len()), F::one());
        for &value in values {
            inverses.push(product);
            product = product.product(value);
        }
        let mut inverse = product.invert();
        for position in (0..values.len()).rev() {
            inverses[position] = inverse.product(inverses[position]);
            inverse = inverse.product(values[position]);
        }
        Column::from_vectors(inverses)
    }
}

#[inline(never)]
pub(crate) fn zero_lanes<F: Field>(value: &F) -> Lanes {
    F::compiled(
        #[inline(always)]
        || value.zero_lanes(),
    )
}

fn lanes_where(flags: &[bool]) -> Lanes {
    flags.iter().rev().fold(0, |lanes, &flag| lanes << 1 | Lanes::from(flag))
}

fn push_flags(lanes: Lanes, count: usize, flags: &mut Vec<bool>) {
    flags.extend((0..count).map(|lane| lanes >> lane & 1 == 1));
}
