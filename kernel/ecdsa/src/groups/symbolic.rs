//! Computing with square roots that are never taken: the ring F_p[y₀, y₁, …]/(yᵢ² − fᵢ).

use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::{Column, Rows};

/// An element of that ring, in each row.
///
/// No variable appears squared, so a polynomial is v + u·y for its last variable y. Absent terms
/// cost nothing, and half of the terms of a coordinate are absent.
#[derive(Clone)]
pub enum Polynomial {
    Zero,
    Constant(Column),
    Linear(Rc<Linear>),
}
use Polynomial::{Constant, Zero};

/// v + u·y, where v and u have only earlier variables.
pub struct Linear {
    v: Polynomial,
    u: Polynomial,
    y: Variable,
}

/// An unknown y, of which the square is known.
#[derive(Clone)]
pub struct Variable {
    pub index: usize,
    pub square: Column,
}

impl Variable {
    /// v + u·y
    fn join(&self, v: Polynomial, u: Polynomial) -> Polynomial {
        match u {
            Zero => v,
            u => Polynomial::Linear(Rc::new(Linear { v, u, y: self.clone() })),
        }
    }

    pub fn polynomial(&self) -> Polynomial {
        self.join(Zero, Constant(self.square.filled(&Int::ONE)))
    }

    fn times_square(&self, factor: &Polynomial) -> Polynomial {
        factor * &Constant(self.square.clone())
    }
}

impl Polynomial {
    fn last_variable(&self) -> Option<&Variable> {
        if let Self::Linear(linear) = self { Some(&linear.y) } else { None }
    }

    /// The last variable of either, and both as [v, u] in it.
    fn split_both<'a>(&'a self, other: &'a Self) -> Option<(&'a Variable, [[Self; 2]; 2])> {
        let y = self
            .last_variable()
            .into_iter()
            .chain(other.last_variable())
            .max_by_key(|y| y.index)?;
        let split = |polynomial: &Self| match polynomial {
            Self::Linear(linear) if linear.y.index == y.index => {
                [linear.v.clone(), linear.u.clone()]
            }
            earlier => [earlier.clone(), Zero],
        };
        Some((y, [split(self), split(other)]))
    }

    /// The coefficient of a monomial, which is a set of variables: 0b101 is y₀y₂.
    pub fn coefficient(&self, monomial: usize) -> Option<&Column> {
        match self {
            Zero => None,
            Constant(value) => (monomial == 0).then_some(value),
            Self::Linear(linear) => match 1 << linear.y.index {
                bit if monomial & bit != 0 => linear.u.coefficient(monomial ^ bit),
                _ => linear.v.coefficient(monomial),
            },
        }
    }

    fn negate(&self) -> Self {
        match self {
            Zero => Zero,
            Constant(value) => Constant(value.negate()),
            Self::Linear(linear) => linear.y.join(linear.v.negate(), linear.u.negate()),
        }
    }

    pub fn square(&self) -> Self {
        match self {
            Zero => Zero,
            Constant(value) => Constant(value.square()),
            Self::Linear(linear) => {
                let Linear { v, u, y } = &**linear;
                y.join(&v.square() + &y.times_square(&u.square()), &(v + v) * u)
            }
        }
    }

    /// The product over every choice of signs: a number that is zero if some choice gives zero.
    pub fn eliminate_all(&self) -> Option<Column> {
        match self {
            Zero => None,
            Constant(value) => Some(value.clone()),
            Self::Linear(linear) => linear.norm().eliminate_all(),
        }
    }

    /// 1/(v + uy) = (v − uy)/(v² − fu²), whose denominator has one variable fewer. Rows that vanish
    /// for some choice of signs are added to `undecided`.
    pub fn inverse(&self, undecided: &mut Rows) -> Self {
        match self {
            Zero => unreachable!("a denominator always has a constant term"),
            Constant(value) => Constant(value.inverse(undecided)),
            Self::Linear(linear) => {
                &linear.y.join(linear.v.clone(), linear.u.negate())
                    * &linear.norm().inverse(undecided)
            }
        }
    }
}

impl Linear {
    /// (v + uy)(v − uy) = v² − fu²
    fn norm(&self) -> Polynomial {
        &self.v.square() - &self.y.times_square(&self.u.square())
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        match (self, other) {
            (Zero, only) | (only, Zero) => only.clone(),
            (Constant(a), Constant(b)) => Constant(a + b),
            _ => {
                let (y, [[v1, u1], [v2, u2]]) = self.split_both(other).expect("a variable");
                y.join(&v1 + &v2, &u1 + &u2)
            }
        }
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "it adds the negative")]
    fn sub(self, other: Self) -> Polynomial {
        self + &other.negate()
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        match (self, other) {
            (Zero, _) | (_, Zero) => Zero,
            (Constant(a), Constant(b)) => Constant(a * b),
            _ => {
                let (y, [[v1, u1], [v2, u2]]) = self.split_both(other).expect("a variable");
                y.join(&(&v1 * &v2) + &y.times_square(&(&u1 * &u2)), &(&v1 * &u2) + &(&u1 * &v2))
            }
        }
    }
}

/// A point whose coordinates depend on the signs of some roots.
#[derive(Clone)]
pub struct SymbolicPoint {
    pub x: Polynomial,
    pub y: Polynomial,
}

impl SymbolicPoint {
    /// The points (xᵢ, yᵢ), given their xᵢ and yᵢ².
    pub fn all(xs: &[Column], squares: &[Column]) -> Vec<Self> {
        let point = |(index, (x, square)): (usize, (&Column, &Column))| Self {
            x: Constant(x.clone()),
            y: Variable { index, square: square.clone() }.polynomial(),
        };
        xs.iter().zip(squares).enumerate().map(point).collect()
    }

    /// The slope of the chord to `other`, and the x of the sum.
    fn chord(&self, other: &Self, undecided: &mut Rows) -> (Polynomial, Polynomial) {
        let slope = &(&other.y - &self.y) * &(&other.x - &self.x).inverse(undecided);
        let x = &(&slope.square() - &self.x) - &other.x;
        (slope, x)
    }

    pub fn plus_all(&self, others: &[Self], undecided: &mut Rows) -> Self {
        others.iter().fold(self.clone(), |sum, other| {
            let (slope, x) = sum.chord(other, undecided);
            Self { y: &(&slope * &(&other.x - &x)) - &other.y, x }
        })
    }

    /// The x of `plus_all`, without the last y, which would be its largest product.
    pub fn x_plus_all(&self, others: &[Self], undecided: &mut Rows) -> Polynomial {
        let Some((last, others)) = others.split_last() else { return self.x.clone() };
        self.plus_all(others, undecided).chord(last, undecided).1
    }
}
