//! The packed height encoding.

use terrain::kernel::simd::InstructionSet;
use terrain::tile::packed::{MAX_STEPS, PackError, decode, encode, max_len};

/// A slope under noise of some amplitude, with a level quarter and a few spikes.
fn ground(size: usize, noise: f32, random: &mut fastrand::Rng) -> Vec<f32> {
    let height = |n: usize| match (n % size, n / size) {
        (i, j) if i > size / 2 && j > size / 2 => 3.0,
        _ if random.u32(..500) == 0 => -900.0,
        (i, j) => (i * i * j) as f32 / 4000.0 + noise * (random.f32() - 0.5),
    };
    (0..size * size).map(height).collect()
}

#[test]
fn heights_come_back_as_their_nearest_whole_step() {
    let mut random = fastrand::Rng::with_seed(3);
    for size in [2, 3, 7, 9, 16, 17, 18, 65, 66, 101, 257, 513] {
        for (noise, step) in [(0.0, 0.015625), (0.3, 0.01), (40.0, 0.015625), (1e7, 1.0)] {
            let heights = ground(size, noise, &mut random);
            let bytes = encode(&heights, size, step).unwrap();
            assert!(bytes.len() <= max_len(size));
            let unpacked = decode(&bytes).unwrap();
            assert_eq!((unpacked.size, unpacked.heights.len()), (size, size * size));
            for (&height, &back) in heights.iter().zip(&unpacked.heights) {
                let steps = (f64::from(back) / step).round();
                assert_eq!(back, (steps * step) as f32);
                assert!((f64::from(height) / step - steps).abs() <= 0.5 + 1e-9);
            }
        }
    }
}

#[test]
fn every_instruction_set_gives_the_same_bytes() {
    let mut random = fastrand::Rng::with_seed(4);
    for (size, noise) in [(23, 0.1), (129, 3.0), (40, 1e5)] {
        let heights = ground(size, noise, &mut random);
        let pack = || encode(&heights, size, 0.01).unwrap();
        for set in InstructionSet::available() {
            assert_eq!(set.scope(pack), pack(), "{set}");
        }
    }
}

#[test]
fn the_roughest_tile_in_range_survives() {
    let extreme = |n: usize| MAX_STEPS as f32 * if n.is_multiple_of(2) { 1.0 } else { -1.0 };
    let heights = Vec::from_iter((0..33 * 33).map(extreme));
    let bytes = encode(&heights, 33, 1.0).unwrap();
    assert!(bytes.len() <= max_len(33));
    assert_eq!(decode(&bytes).unwrap().heights, heights);
}

#[test]
fn level_ground_takes_a_byte_for_each_group() {
    assert_eq!(
        encode(&[-4.5; 257 * 257], 257, 0.015625).unwrap().len(),
        16 + 516
    );
}

#[test]
fn a_height_out_of_range_is_refused_wherever_it_lies() {
    for bad in [3e5, -3e30, f32::INFINITY, f32::NAN] {
        for at in [0, 5, 20, 399] {
            let mut heights = [0.0; 400];
            heights[at] = bad;
            let error = encode(&heights, 20, 0.015625).unwrap_err();
            assert!(matches!(error, PackError::OutOfRange { .. }));
            assert!(error.to_string().contains("height_step"));
        }
    }
}

#[test]
fn damaged_bytes_never_panic_and_a_wrong_length_is_an_error() {
    let mut random = fastrand::Rng::with_seed(5);
    let bytes = encode(&ground(19, 2.0, &mut random), 19, 0.015625).unwrap();
    assert!((0..bytes.len()).all(|length| decode(&bytes[..length]).is_err()));
    assert!(decode(&[&bytes[..], &[0]].concat()).is_err());
    for _ in 0..5000 {
        let mut damaged = bytes.clone();
        damaged[random.usize(..bytes.len())] = random.u8(..);
        if let Ok(tile) = decode(&damaged) {
            assert_eq!(tile.heights.len(), tile.size * tile.size);
        }
    }
}

#[test]
fn the_specifications_test_vector_decodes() {
    let page = include_str!("../../../docs/encodings.md");
    let (_, vector) = page.split_once("### Test vector").unwrap();
    let words = |block| {
        let lines = vector.split("```").nth(block).unwrap().lines().skip(1);
        lines.flat_map(|line| line.split('#').next().unwrap().split_whitespace())
    };
    let heights: Vec<f32> = words(1).map(|word| word.parse().unwrap()).collect();
    let bytes = Vec::from_iter(words(3).map(|word| u8::from_str_radix(word, 16).unwrap()));
    assert_eq!(decode(&bytes).unwrap().heights, heights);
}
