//! Packed bytes to heights.

use super::{
    COLUMNS, FORMAT, GROUP, Groups, HEADER_LEN, MAX_PLANES, PLANE_LEN, PackError, ROWS, SMOOTH,
    check,
};

/// A decoded tile.
#[derive(Clone, Debug, PartialEq)]
pub struct Unpacked {
    /// Samples along a side.
    pub size: usize,
    /// Row-major, with row 0 at the lowest y.
    pub heights: Vec<f32>,
}

/// Unpacks what [`encode`](super::encode) made. Any bytes at all are safe to give it.
pub fn decode(mut bytes: &[u8]) -> Result<Unpacked, PackError> {
    let header = take(&mut bytes, HEADER_LEN)?;
    let [format, size] = [0, 1].map(|n| u16::from_le_bytes(header.as_chunks().0[n]));
    let first = i32::from_le_bytes(header.as_chunks().0[1]);
    let step = f64::from_le_bytes(header.as_chunks().0[1]);
    if format != FORMAT {
        return Err(PackError::Malformed("its format is not 1"));
    }
    let size = usize::from(size);
    check(size, step)?;

    let groups = Groups::new(size);
    let modes = take(&mut bytes, groups.count)?;
    let planes = read_planes(&mut bytes, modes)?;
    let residuals = residuals(modes, planes, &read_quotients(&mut bytes, modes)?);
    if !bytes.is_empty() {
        return Err(PackError::Malformed("it has bytes left over"));
    }
    let heights = integrate(groups, modes, &residuals, first, step);
    Ok(Unpacked { size, heights })
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], PackError> {
    let taken = bytes.split_off(..count);
    taken.ok_or(PackError::Malformed("it is cut short"))
}

/// `None` for a group of zeros.
fn plane_count(mode: u8) -> Option<usize> {
    usize::from(mode & !SMOOTH).checked_sub(1)
}

fn read_planes<'a>(bytes: &mut &'a [u8], modes: &[u8]) -> Result<&'a [u8], PackError> {
    let counts = modes.iter().filter_map(|&mode| plane_count(mode));
    if counts.clone().any(|count| count > MAX_PLANES as usize) {
        return Err(PackError::Malformed("a group has more than 28 planes"));
    }
    take(bytes, counts.sum::<usize>() * PLANE_LEN)
}

fn read_quotients(bytes: &mut &[u8], modes: &[u8]) -> Result<Vec<u8>, PackError> {
    let mut left = modes.iter().filter_map(|&mode| plane_count(mode)).count() * GROUP;
    let mut rounds = Vec::new();
    while left > 0 {
        let round = take(bytes, left.div_ceil(8))?;
        let spare = round[round.len() - 1].leading_zeros() as usize;
        if rounds.len() == 256 || spare < round.len() * 8 - left {
            return Err(PackError::Malformed("a quotient is out of range"));
        }
        left = round.iter().map(|byte| byte.count_ones() as usize).sum();
        rounds.push(round);
    }
    // From the last round back: a set bit's quotient is one more than the next one found so far.
    let mut quotients = vec![0_u8; 8];
    for round in rounds.into_iter().rev() {
        let (mut longer, mut next) = (vec![0; round.len() * 8 + 8], 0);
        for (eight, &bits) in longer.chunks_exact_mut(8).zip(round) {
            for (bit, quotient) in eight.iter_mut().enumerate() {
                let more = bits >> bit & 1;
                *quotient = quotients[next].wrapping_add(1) * more;
                next += usize::from(more);
            }
        }
        quotients = longer;
    }
    Ok(quotients)
}

fn residuals(modes: &[u8], planes: &[u8], quotients: &[u8]) -> Vec<i32> {
    let mut planes = planes.as_chunks::<PLANE_LEN>().0.iter();
    let mut quotients = quotients.as_chunks::<GROUP>().0.iter();
    let mut residuals = vec![0; modes.len() * GROUP];
    for (group, &mode) in residuals.as_chunks_mut::<GROUP>().0.iter_mut().zip(modes) {
        let Some(count) = plane_count(mode) else {
            continue;
        };
        for (value, &quotient) in group.iter_mut().zip(quotients.next().into_iter().flatten()) {
            *value = i32::from(quotient) << count;
        }
        for (bit, plane) in planes.by_ref().take(count).enumerate() {
            for (eight, &bits) in group.as_chunks_mut::<8>().0.iter_mut().zip(plane) {
                for (n, value) in eight.iter_mut().enumerate() {
                    *value |= if i32::from(bits) & 1 << n != 0 {
                        1 << bit
                    } else {
                        0
                    };
                }
            }
        }
        for value in group {
            *value = (*value >> 1) ^ -(*value & 1);
        }
    }
    residuals
}

/// Undoes the predictions. Valid tiles never overflow; others wrap.
fn integrate(groups: Groups, modes: &[u8], residuals: &[i32], first: i32, step: f64) -> Vec<f32> {
    let (cells, size) = (groups.cells, groups.cells + 1);
    let smooth = |slot: usize| -i32::from(modes[slot / GROUP] & SMOOTH != 0);
    let edge = |slots: std::ops::Range<usize>| {
        slots.scan((first, 0), move |(whole, difference), slot| {
            *difference = residuals[slot].wrapping_add(*difference & smooth(slot));
            *whole = whole.wrapping_add(*difference);
            Some(*whole)
        })
    };
    let metres = |&whole: &i32| (f64::from(whole) * step) as f32;
    let mut row: Vec<_> = std::iter::once(first).chain(edge(0..cells)).collect();
    let mut heights = Vec::with_capacity(size * size);
    heights.extend(row.iter().map(metres));
    let mut differences = vec![0_i32; cells];
    for (j, west_edge) in edge(cells..2 * cells).enumerate() {
        let (mut rise, mut west) = (west_edge.wrapping_sub(row[0]), 0_i32);
        row[0] = west_edge;
        let start = (groups.edge + j / ROWS * groups.blocks_across) * GROUP + j % ROWS * COLUMNS;
        let pieces = row[1..]
            .chunks_mut(COLUMNS)
            .zip(differences.chunks_mut(COLUMNS));
        for ((row, differences), slot) in pieces.zip((start..).step_by(GROUP)) {
            let smooth = smooth(slot);
            for ((whole, south), residual) in
                row.iter_mut().zip(differences).zip(&residuals[slot..])
            {
                let mean = west.wrapping_add(south.wrapping_add(1)) >> 1;
                west = residual.wrapping_add(mean & smooth);
                *south = west;
                rise = rise.wrapping_add(west);
                *whole = whole.wrapping_add(rise);
            }
        }
        heights.extend(row.iter().map(metres));
    }
    heights
}
