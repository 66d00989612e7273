use terrain::kernel::simd::InstructionSet;
use terrain::tile::{Heightmap, TileError, decode_u16, encode_u16};

use super::{height_at, hills, key, world};

#[test]
fn a_heightmap_is_little_endian_rows_from_the_south() {
    let world = hills("tile_cells = 6\nspacing = 0.5", "");
    let map = Heightmap::generate(&world, key(-1, 2, 1)).unwrap();
    let at = |n: usize| height_at(&world, -6.0 + (n % 7) as f64, 12.0 + (n / 7) as f64);
    let expected: Vec<_> = (0..49).flat_map(|n| at(n).to_le_bytes()).collect();
    assert_eq!(map.bytes(), expected);
}

#[test]
fn min_and_max_are_the_extreme_samples() {
    for set in InstructionSet::available() {
        for cells in [1, 6, 16, 37] {
            let world = hills(&format!("tile_cells = {cells}"), "");
            let map = set.scope(|| Heightmap::generate(&world, key(3, -4, 2)).unwrap());
            let heights = || map.heights().iter().copied();
            assert_eq!(Some(map.min()), heights().reduce(f32::min));
            assert_eq!(Some(map.max()), heights().reduce(f32::max));
        }
    }
}

#[test]
fn sixteen_bits_are_within_half_a_step() {
    let range = [-200.3, 900.7];
    let mut random = fastrand::Rng::with_seed(1);
    let heights: Vec<_> = (0..50_001)
        .map(|_| -200.0 + 1100.0 * random.f32())
        .collect();
    let half_step = (f64::from(range[1]) - f64::from(range[0])) / 65535.0 / 2.0;
    for set in InstructionSet::available() {
        let codes = set.scope(|| encode_u16(&heights, range));
        for (&code, &height) in codes.iter().zip(&heights) {
            assert!((decode_u16(code, range) - f64::from(height)).abs() <= half_step + 1e-9);
        }
    }
}

#[test]
fn sixteen_bits_never_wrap() {
    let codes = encode_u16(&[-1e30, -5.0, 7.0, 7.001, 1e30], [-5.0, 7.0]);
    assert_eq!(*codes, [0, 0, 65535, 65535, 65535]);
    let widest = [f32::MIN, f32::MAX];
    assert_eq!(*encode_u16(&widest, widest), [0, 65535]);
    assert_eq!(*encode_u16(&[3.0], [3.0, 3.0]), [0]);
}

#[test]
fn sixteen_bits_need_finite_bounds() {
    let world = world("[fields]\nheight = '1 / (x + 0.5)'");
    let map = Heightmap::generate(&world, key(0, 0, 0)).unwrap();
    let error = map.to_u16(&world).unwrap_err();
    assert!(matches!(error, TileError::Unbounded));
    assert!(error.to_string().contains("height_range"));
}
