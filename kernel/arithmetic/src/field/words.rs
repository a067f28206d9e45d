//! Sums and products of little-endian 64-bit words.
//!
//! On x86-64 only the intrinsics reliably compile to one `adc` or `sbb` per word.

#[inline(always)]
pub fn add_with_carry(a: u64, b: u64, carry: u8) -> (u64, u8) {
    #[cfg(target_arch = "x86_64")]
    {
        let mut sum = 0;
        let carry = std::arch::x86_64::_addcarry_u64(carry, a, b, &mut sum);
        (sum, carry)
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let (sum, carry) = a.carrying_add(b, carry != 0);
        (sum, carry.into())
    }
}

#[inline(always)]
pub fn subtract_with_borrow(a: u64, b: u64, borrow: u8) -> (u64, u8) {
    #[cfg(target_arch = "x86_64")]
    {
        let mut difference = 0;
        let borrow = std::arch::x86_64::_subborrow_u64(borrow, a, b, &mut difference);
        (difference, borrow)
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let (difference, borrow) = a.borrowing_sub(b, borrow != 0);
        (difference, borrow.into())
    }
}

#[inline(always)]
pub fn add<const N: usize>(mut a: [u64; N], b: [u64; N]) -> ([u64; N], u8) {
    let mut carry = 0;
    for i in 0..N {
        (a[i], carry) = add_with_carry(a[i], b[i], carry);
    }
    (a, carry)
}

#[inline(always)]
pub fn subtract<const N: usize>(mut a: [u64; N], b: [u64; N]) -> ([u64; N], u8) {
    let mut borrow = 0;
    for i in 0..N {
        (a[i], borrow) = subtract_with_borrow(a[i], b[i], borrow);
    }
    (a, borrow)
}

/// `a` where `mask` is all ones, zero where it is zero. A branch would be mispredicted.
#[inline(always)]
pub fn masked<const N: usize>(mut a: [u64; N], mask: u64) -> [u64; N] {
    for word in &mut a {
        *word &= mask;
    }
    a
}

/// Drops the lowest word and takes in `top`.
#[inline(always)]
pub fn shift_down<const N: usize>(a: [u64; N], top: u64) -> [u64; N] {
    std::array::from_fn(|i| if i + 1 < N { a[i + 1] } else { top })
}

/// Drops the highest word and takes in `bottom`.
#[inline(always)]
pub fn shift_up<const N: usize>(a: [u64; N], bottom: u64) -> [u64; N] {
    std::array::from_fn(|i| if i > 0 { a[i - 1] } else { bottom })
}

/// The lowest word of a number, and the `N` above it.
pub type Row<const N: usize> = (u64, [u64; N]);

/// The low and the high half of a product.
pub type Wide<const N: usize> = [[u64; N]; 2];

/// A way to multiply words.
pub trait Multiplier: Copy {
    /// `sum` + `a`·`digit`
    fn add_scaled<const N: usize>(self, sum: [u64; N], a: &[u64; N], digit: u64) -> Row<N>;

    /// `a`·`digit`
    fn scale<const N: usize>(self, a: &[u64; N], digit: u64) -> Row<N>;

    fn square<const N: usize>(self, a: &[u64; N]) -> Wide<N>;

    #[inline(always)]
    fn word_product(self, a: u64, b: u64) -> [u64; 2] {
        a.carrying_mul(b, 0).into()
    }

    #[inline(always)]
    fn product<const N: usize>(self, a: &[u64; N], b: [u64; N]) -> Wide<N> {
        let (mut low, mut high) = ([0; N], [0; N]);
        for i in 0..N {
            (low[i], high) =
                if i == 0 { self.scale(a, b[i]) } else { self.add_scaled(high, a, b[i]) };
        }
        [low, high]
    }
}

/// The multiplier that every CPU has.
#[derive(Clone, Copy)]
pub struct Plain;

impl Multiplier for Plain {
    #[inline(always)]
    fn add_scaled<const N: usize>(self, sum: [u64; N], a: &[u64; N], digit: u64) -> Row<N> {
        let (lowest, upper) = self.scale(a, digit);
        let (sum, carry) = add(sum, shift_up(upper, lowest));
        (sum[0], shift_down(sum, add_with_carry(upper[N - 1], 0, carry).0))
    }

    #[inline(always)]
    fn scale<const N: usize>(self, a: &[u64; N], digit: u64) -> Row<N> {
        let (mut lows, mut highs) = ([0; N], [0; N]);
        for i in 0..N {
            (lows[i], highs[i]) = a[i].carrying_mul(digit, 0);
        }
        (lows[0], add(shift_down(lows, 0), highs).0)
    }

    /// Each product of two different words is made once, and doubled.
    #[inline(always)]
    fn square<const N: usize>(self, a: &[u64; N]) -> Wide<N> {
        let (mut mixed, mut squares) = ([[0; N]; 2], [[0; N]; 2]);
        let (words, diagonal) = (mixed.as_flattened_mut(), squares.as_flattened_mut());
        for i in 0..N {
            let mut carry = 0;
            for j in i + 1..N {
                (words[i + j], carry) = a[i].carrying_mul_add(a[j], words[i + j], carry);
            }
            words[i + N] = carry;
            (diagonal[2 * i], diagonal[2 * i + 1]) = a[i].carrying_mul(a[i], 0);
        }
        add_wide(add_wide(mixed, mixed), squares)
    }
}

#[inline(always)]
fn add_wide<const N: usize>(mut a: Wide<N>, b: Wide<N>) -> Wide<N> {
    let mut carry = 0;
    for (a, &b) in a.as_flattened_mut().iter_mut().zip(b.as_flattened()) {
        (*a, carry) = add_with_carry(*a, b, carry);
    }
    a
}
