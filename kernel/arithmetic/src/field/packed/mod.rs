//! A vector of residues in `L` limbs, a vector per limb.
//!
//! With IFMA a limb has r = 52 bits, the width of its multiplier, which silently ignores higher
//! bits. Otherwise it has 29 or fewer, so that a column of products fits a word. The types keep
//! these bounds, asserted in debug builds, with R = 2^(rL) > 16p:
//!
//! | Type       | Limbs with IFMA | Limbs without | Value                 |
//! |------------|-----------------|---------------|-----------------------|
//! | `Packed`   | in [0, 2ʳ)      | in [0, 2ʳ)    | ≡ x·R, in [0, 2p)     |
//! | its `Pair` | in [0, 2ʳ)      | within ±2·2ʳ  | ≡ x·R, in [0, 4p]     |
//! | its `Sum`  | within ±128·2ʳ  | within ±32·2ʳ | ≡ x·R, in (−64p, 64p) |

pub mod element;
mod limbs;
mod montgomery;
