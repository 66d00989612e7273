//! Groups of residuals to modes, planes and rounds.

use fearless_simd::{i16x32, i32x16, prelude::*, u8x64};

use super::{FORMAT, GROUP, Groups, HEADER_LEN, MAX_PLANES, PLANE_LEN, ROWS, SMOOTH};

/// Bytes in the widest vector, and so bits in one of its masks.
const LANES: usize = 64;

pub struct Writer {
    bytes: Vec<u8>,
    /// How many have been written.
    groups: usize,
    /// What each residual has above its group's planes.
    quotients: Vec<u8>,
}

/// One group, a row to a vector.
pub type Residuals<S> = [i32x16<S>; ROWS];

impl Writer {
    /// Writes the header. `first` is the south-west sample, in steps.
    pub fn new(groups: Groups, first: i32, step: f64) -> Self {
        let mut bytes = Vec::with_capacity(HEADER_LEN + groups.count * GROUP);
        bytes.extend(FORMAT.to_le_bytes());
        bytes.extend((groups.cells as u16 + 1).to_le_bytes());
        bytes.extend(first.to_le_bytes());
        bytes.extend(step.to_le_bytes());
        bytes.resize(HEADER_LEN + groups.count, 0);
        Self {
            bytes,
            groups: 0,
            quotients: Vec::with_capacity(groups.count * GROUP + LANES),
        }
    }

    /// With no spare room, since caches keep them.
    pub fn into_bytes(self) -> Vec<u8> {
        // An allocator may shrink a block in place and free nothing.
        self.bytes.to_vec()
    }

    /// Writes a group's mode and planes, for whichever prediction left less.
    #[inline(always)]
    pub fn write_group<S: Simd>(&mut self, simd: S, plain: &Residuals<S>, smooth: &Residuals<S>) {
        let (plain_total, smooth_total) = (total(plain), total(smooth));
        let (residuals, total, mode) = if smooth_total < plain_total {
            (smooth, smooth_total, SMOOTH)
        } else {
            (plain, plain_total, 0)
        };
        // The fewest planes under which the quotients add up to less than 256, so each fits a byte.
        let planes = match total {
            LARGE.. => MAX_PLANES,
            _ => u32::BITS - ((2 * total) >> 8).leading_zeros(),
        };
        self.bytes[HEADER_LEN + self.groups] = mode | if total > 0 { planes as u8 + 1 } else { 0 };
        self.groups += 1;
        if total == 0 {
            return;
        }
        if planes < 8 {
            // As nearly always, the codes fit 16 bits, and take half as many vectors.
            let mut codes = narrow(residuals, 0);
            for code in &mut codes {
                *code = (*code << 1) ^ (*code >> 15);
            }
            self.keep_quotients(bytes(&codes, planes));
            return self.write_planes(simd, bytes(&codes, 0), planes);
        }
        let mut codes = *residuals;
        for code in &mut codes {
            *code = (*code << 1) ^ (*code >> 31);
        }
        self.keep_quotients(bytes(&narrow(&codes, planes), 0));
        for first in (0..planes).step_by(8) {
            self.write_planes(
                simd,
                bytes(&narrow(&codes, first), 0),
                (planes - first).min(8),
            );
        }
    }

    #[inline(always)]
    fn keep_quotients<S: Simd>(&mut self, halves: [u8x64<S>; 2]) {
        self.quotients
            .extend_from_slice([halves[0].to_array(), halves[1].to_array()].as_flattened());
    }

    /// Making all eight and dropping the rest is faster than a loop of unpredictable length.
    #[inline(always)]
    fn write_planes<S: Simd>(&mut self, simd: S, halves: [u8x64<S>; 2], count: u32) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 8 * PLANE_LEN]);
        let words = &mut self.bytes[start..].as_chunks_mut::<8>().0[..16];
        for (half, mut bytes) in halves.into_iter().enumerate() {
            for plane in (0..8).rev() {
                let signs = simd.simd_lt_i8x64(bytes.bitcast(), 0.simd_into(simd));
                words[2 * plane + half] = signs.to_bitmask().to_le_bytes();
                bytes += bytes;
            }
        }
        self.bytes.truncate(start + count as usize * PLANE_LEN);
    }

    /// Round `n` has a bit for each quotient of at least `n`, set if it is more.
    #[inline(always)]
    pub fn write_quotients<S: Simd>(&mut self, simd: S) {
        let mut left = self.quotients.len();
        self.quotients.resize(left + LANES, 0);
        for round in 0..=u8::MAX {
            let start = self.bytes.len();
            self.bytes.resize(start + left.div_ceil(LANES) * 8, 0);
            let (quotients, mut kept) = (&mut self.quotients[..], 0);
            for (n, word) in self.bytes[start..].as_chunks_mut().0.iter_mut().enumerate() {
                let values = u8x64::from_slice(simd, &quotients[n * LANES..][..LANES]);
                let more = values.simd_gt(round);
                let bits = more.to_bitmask();
                *word = bits.to_le_bytes();
                values
                    .compress(more)
                    .store_slice(&mut quotients[kept..][..LANES]);
                kept += bits.count_ones() as usize;
            }
            self.bytes.truncate(start + left.div_ceil(8));
            quotients[kept..][..LANES].fill(0);
            left = kept;
            if left == 0 {
                break;
            }
        }
    }
}

/// Totals are exact below this. Valid residuals are within 2^27, so a lane's own cannot overflow.
const LARGE: u32 = 1 << 26;

/// The sum of the residuals' magnitudes.
#[inline(always)]
fn total<S: Simd>(residuals: &Residuals<S>) -> u32 {
    let mut sums = residuals[0].unsigned_abs();
    for row in &residuals[1..] {
        sums += row.unsigned_abs();
    }
    sums.min(LARGE).reduce_sum()
}

/// The 16 bits of each value from bit `shift` up.
#[inline(always)]
fn narrow<S: Simd>(values: &Residuals<S>, shift: u32) -> [i16x32<S>; ROWS / 2] {
    let mut pairs = [i16x32::splat(values[0].simd, 0); ROWS / 2];
    for (pair, values) in pairs.iter_mut().zip(values.chunks_exact(2)) {
        *pair = (values[0] >> shift).narrow(values[1] >> shift);
    }
    pairs
}

/// The eight bits of each value from bit `shift` up.
#[inline(always)]
fn bytes<S: Simd>(values: &[i16x32<S>; ROWS / 2], shift: u32) -> [u8x64<S>; 2] {
    [
        (values[0] >> shift).narrow(values[1] >> shift).bitcast(),
        (values[2] >> shift).narrow(values[3] >> shift).bitcast(),
    ]
}
