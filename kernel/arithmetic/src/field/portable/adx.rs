//! Products by `mulx`, `adcx` and `adox`. The two additions carry through different flags, so a
//! row's low and high words are added in one pass. The compiler never does that by itself.
#![allow(unsafe_code)]

use std::arch::asm;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::field::words::{Multiplier, Plain, Row, Wide, shift_down};

/// Proof that this CPU has BMI2 and ADX.
#[derive(Clone, Copy)]
pub struct Adx(());

static IS_DETECTED: AtomicBool = AtomicBool::new(false);

impl Adx {
    pub fn detect() {
        if is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("adx") {
            IS_DETECTED.store(true, Ordering::Relaxed);
        }
    }

    /// Cheap enough to ask before every product, so that no caller need be compiled twice.
    #[inline(always)]
    pub fn if_detected() -> Option<Self> {
        IS_DETECTED.load(Ordering::Relaxed).then_some(Self(()))
    }
}

/// Expands `$row!` with the indices of all words but the first, each after its predecessor's.
macro_rules! for_width {
    ($width:ident, $row:ident, $otherwise:expr) => {
        match $width {
            3 => $row!(0 1, 1 2),
            4 => $row!(0 1, 1 2, 2 3),
            6 => $row!(0 1, 1 2, 2 3, 3 4, 4 5),
            9 => $row!(0 1, 1 2, 2 3, 3 4, 4 5, 5 6, 6 7, 7 8),
            _ => return $otherwise,
        }
    };
}

impl Multiplier for Adx {
    #[inline(always)]
    fn add_scaled<const N: usize>(self, mut sum: [u64; N], a: &[u64; N], digit: u64) -> Row<N> {
        let top;
        macro_rules! row {
            ($($_:literal $i:literal),*) => {
                // SAFETY: `self` vouches for the instructions, which read only the N words of `a`.
                unsafe {
                    asm!(
                        "xor {low:e}, {low:e}", // Clears both carries.
                        "mulx {high}, {low}, [{a}]",
                        "adox {0}, {low}",
                        $(
                            concat!("adcx {", $i, "}, {high}"),
                            concat!("mulx {high}, {low}, [{a} + 8 * ", $i, "]"),
                            concat!("adox {", $i, "}, {low}"),
                        )*
                        "mov {low:e}, 0",
                        "adcx {high}, {low}",
                        "adox {high}, {low}",
                        inout(reg) sum[0],
                        $(inout(reg) sum[$i],)*
                        a = in(reg) a,
                        low = out(reg) _,
                        high = out(reg) top,
                        in("rdx") digit,
                        options(pure, readonly, nostack),
                    )
                }
            };
        }
        for_width!(N, row, Plain.add_scaled(sum, a, digit));
        (sum[0], shift_down(sum, top))
    }

    #[inline(always)]
    fn scale<const N: usize>(self, a: &[u64; N], digit: u64) -> Row<N> {
        let (lowest, mut upper): Row<N>;
        upper = [0; N];
        macro_rules! row {
            ($($before:literal $i:literal),*) => {
                // SAFETY: as in `add_scaled`.
                unsafe {
                    asm!(
                        "xor {low:e}, {low:e}",
                        "mulx {0}, {lowest}, [{a}]",
                        $(
                            concat!("mulx {", $i, "}, {low}, [{a} + 8 * ", $i, "]"),
                            concat!("adc {", $before, "}, {low}"),
                        )*
                        concat!("adc {", last!($($i)*), "}, 0"),
                        out(reg) upper[0],
                        $(out(reg) upper[$i],)*
                        a = in(reg) a,
                        low = out(reg) _,
                        lowest = out(reg) lowest,
                        in("rdx") digit,
                        options(pure, readonly, nostack),
                    )
                }
            };
        }
        macro_rules! last {
            ($last:literal) => { $last };
            ($_:literal $($rest:literal)+) => { last!($($rest)+) };
        }
        for_width!(N, row, Plain.scale(a, digit));
        (lowest, upper)
    }

    #[inline(always)]
    fn word_product(self, a: u64, b: u64) -> [u64; 2] {
        let (low, high);
        // SAFETY: `self` vouches for the instruction.
        unsafe {
            asm!(
                "mulx {}, {}, {}",
                lateout(reg) high,
                lateout(reg) low,
                in(reg) b,
                in("rdx") a,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        [low, high]
    }

    #[inline(always)]
    fn square<const N: usize>(self, a: &[u64; N]) -> Wide<N> {
        if N != 4 {
            return self.product(a, *a);
        }
        let [mut low, mut high] = [[0; N]; 2];
        // SAFETY: as in `add_scaled`.
        unsafe {
            asm!(
                // Words 1 to 6 take the products of different words: a₀ times a₁, a₂ and a₃,
                "mov rdx, [{a}]",
                "mulx {2}, {1}, [{a} + 8]",
                "mulx {3}, {x}, [{a} + 16]",
                "add {2}, {x}",
                "mulx {4}, {x}, [{a} + 24]",
                "adc {3}, {x}",
                // a₃ times a₁ and a₂,
                "mov rdx, [{a} + 24]",
                "mulx {5}, {x}, [{a} + 8]",
                "adc {4}, {x}",
                "mulx {6}, {x}, [{a} + 16]",
                "adc {5}, {x}",
                "adc {6}, 0",
                // and a₁ times a₂.
                "mov rdx, [{a} + 8]",
                "mulx {y}, {x}, [{a} + 16]",
                "add {3}, {x}",
                "adc {4}, {y}",
                "adc {5}, 0",
                "adc {6}, 0",
                // One carry doubles them, and the other adds the words' squares.
                "xor {7:e}, {7:e}",
                "mov rdx, [{a}]",
                "mulx {y}, {0}, rdx",
                "adcx {1}, {1}", "adox {1}, {y}",
                "mov rdx, [{a} + 8]",
                "mulx {y}, {x}, rdx",
                "adcx {2}, {2}", "adox {2}, {x}",
                "adcx {3}, {3}", "adox {3}, {y}",
                "mov rdx, [{a} + 16]",
                "mulx {y}, {x}, rdx",
                "adcx {4}, {4}", "adox {4}, {x}",
                "adcx {5}, {5}", "adox {5}, {y}",
                "mov rdx, [{a} + 24]",
                "mulx {y}, {x}, rdx",
                "adcx {6}, {6}", "adox {6}, {x}",
                "adcx {7}, {7}", "adox {7}, {y}",
                out(reg) low[0], out(reg) low[1], out(reg) low[2], out(reg) low[3],
                out(reg) high[0], out(reg) high[1], out(reg) high[2], out(reg) high[3],
                a = in(reg) a,
                x = out(reg) _,
                y = out(reg) _,
                out("rdx") _,
                options(pure, readonly, nostack),
            );
        }
        [low, high]
    }
}
