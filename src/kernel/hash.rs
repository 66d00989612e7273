//! Seeds, and the 64-bit hashing that derives one from another.

use unicode_normalization::UnicodeNormalization;

/// The root of a family of random choices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seed(pub u64);

impl Seed {
    /// The seed that a piece of text stands for, however its accents are composed.
    pub fn from_text(text: &str) -> Self {
        let text: String = text.nfc().collect();
        let start = Self(text.len() as u64);
        text.bytes()
            .fold(start, |seed, byte| seed.with(byte.into()))
    }

    /// An unrelated seed for each value of `part`.
    #[doc(hidden)]
    pub fn with(self, part: u64) -> Self {
        Self(mix(mix(self.0).wrapping_add(part)))
    }

    /// A number in [0, 1).
    #[doc(hidden)]
    pub fn unit(self) -> f64 {
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// One step of SplitMix64: a bijection in which every input bit affects every output bit.
#[inline(always)]
pub(crate) fn mix(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
