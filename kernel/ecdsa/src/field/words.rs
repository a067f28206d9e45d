//! Carry chains over little-endian 64-bit words.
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
pub fn add<const N: usize>(a: [u64; N], b: [u64; N]) -> ([u64; N], u8) {
    add_onto_carry(a, b, 0)
}

#[inline(always)]
pub fn add_onto_carry<const N: usize>(
    mut a: [u64; N],
    b: [u64; N],
    mut carry: u8,
) -> ([u64; N], u8) {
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

/// a·`factor`, as its low words and its top word.
#[inline(always)]
pub fn scale<const N: usize>(mut a: [u64; N], factor: u64) -> ([u64; N], u64) {
    let (mut high, mut carry) = (0, 0);
    for word in &mut a {
        let product = u128::from(*word) * u128::from(factor);
        (*word, carry) = add_with_carry(product as u64, high, carry);
        high = (product >> 64) as u64;
    }
    (a, add_with_carry(high, 0, carry).0)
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

/// Runs `work` compiled with `mulx` if the CPU has it, which saves a fifth of the instructions.
#[inline(always)]
#[allow(unsafe_code)]
pub fn compiled<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "bmi2")]
        fn with_mulx<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the CPU has BMI2.
        return unsafe { with_mulx(work) };
    }
    work()
}
