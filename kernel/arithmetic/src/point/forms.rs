//! The two forms of a column of points.

use std::ops::Range;

use crate::column::{Column, Rows};
use crate::int::Int;

/// A finite point (x, y) in each row.
#[derive(Clone)]
pub struct Affine {
    pub x: Column,
    pub y: Column,
}

impl Affine {
    pub fn negate(&self) -> Self {
        Self { x: self.x.clone(), y: self.y.negate() }
    }

    pub fn select(rows: &Rows, inside: &Self, outside: &Self) -> Self {
        let select = |inside, outside| Column::select(rows, inside, outside);
        Self { x: select(&inside.x, &outside.x), y: select(&inside.y, &outside.y) }
    }

    /// The vectors at these `positions`.
    pub fn slice(&self, positions: Range<usize>) -> Self {
        Self { x: self.x.slice(positions.clone()), y: self.y.slice(positions) }
    }

    pub fn repeat(&self, times: usize) -> Self {
        Self { x: self.x.repeat(times), y: self.y.repeat(times) }
    }
}

/// The point (x/z², y/z³) in each row, or infinity where z = 0.
#[derive(Clone)]
pub struct Jacobian {
    pub x: Column,
    pub y: Column,
    pub z: Column,
}

impl From<Affine> for Jacobian {
    fn from(Affine { x, y }: Affine) -> Self {
        Self { z: x.filled(&Int::ONE), x, y }
    }
}

impl Jacobian {
    pub fn concat(parts: &[Self]) -> Self {
        let concat = |column: fn(&Self) -> &Column| Column::concat(parts.iter().map(column));
        Self { x: concat(|part| &part.x), y: concat(|part| &part.y), z: concat(|part| &part.z) }
    }

    pub fn select(rows: &Rows, inside: &Self, outside: &Self) -> Self {
        let select =
            |column: fn(&Self) -> &Column| Column::select(rows, column(inside), column(outside));
        Self { x: select(|part| &part.x), y: select(|part| &part.y), z: select(|part| &part.z) }
    }

    pub fn infinite_rows(&self) -> Rows {
        self.z.zero_rows()
    }

    /// The rows in which this is a finite point at `x`.
    pub fn rows_with_x(&self, x: &Column) -> Rows {
        let mut rows = self.x.equal_rows(&(x * &self.z.square()));
        if !rows.is_empty() {
            rows.exclude(&self.infinite_rows());
        }
        rows
    }

    /// The affine form, and the rows that are infinity and so mean nothing in it.
    pub fn normalize(&self) -> (Affine, Rows) {
        let mut infinite = Rows(vec![false; self.z.rows()]);
        let over_z = self.z.inverse(&mut infinite);
        let squared = over_z.square();
        (Affine { x: &self.x * &squared, y: &self.y * &(&squared * &over_z) }, infinite)
    }
}
