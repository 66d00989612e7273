use fastrand::Rng;
use terrain::kernel::boxes::{BoxIndex, LabelledBox};
use terrain::kernel::simd::InstructionSet;
use terrain::tile::{Fields, biomes};
use terrain::world::Output;

use super::{bits, hills, key, world};

/// Ends are whole eighths, so that boxes touch, overlap and tie. Some spans are open.
fn random_boxes(random: &mut Rng, count: usize, axes: usize) -> Vec<LabelledBox> {
    let span = |random: &mut Rng| {
        let low = random.i32(-8..8) as f32 / 8.0;
        match random.u32(..20) {
            0 => [f32::NEG_INFINITY, f32::INFINITY],
            1 => [low, f32::INFINITY],
            _ => [low, low + random.i32(0..4) as f32 / 8.0],
        }
    };
    let one = |_| LabelledBox {
        spans: (0..axes).map(|_| span(random)).collect(),
        label: random.u8(..),
    };
    (0..count).map(one).collect()
}

fn brute_force(boxes: &[LabelledBox], point: &[f32]) -> (f32, u8) {
    let measure = |one: &LabelledBox| {
        let spans = one.spans.iter().zip(point);
        let gaps = spans.map(|([low, high], at)| (low - at).max(at - high).max(0.0));
        (gaps.fold(0.0, |sum, gap| gap.mul_add(gap, sum)), one.label)
    };
    let all = boxes.iter().map(measure);
    all.min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap()
}

fn nearest(index: &BoxIndex, values: &[Vec<f32>]) -> [Vec<f32>; 2] {
    let (mut distances, mut labels) = (values[0].clone(), values[0].clone());
    let slices: Vec<_> = values.iter().map(Vec::as_slice).collect();
    index.nearest(&slices, &mut distances, &mut labels);
    [distances, labels]
}

#[test]
fn the_index_matches_brute_force() {
    let mut random = Rng::with_seed(4);
    for (count, axes) in [(1, 1), (16, 2), (17, 3), (300, 2), (1000, 5), (3000, 7)] {
        let boxes = random_boxes(&mut random, count, axes);
        let index = BoxIndex::new(&boxes);
        // From samples that creep, through scattered ones, to squares that overflow.
        for (step, samples) in [
            (0.004, if count < 500 { 2300 } else { 203 }),
            (0.06, 100),
            (1.0, 50),
            (1e30, 18),
            (1.0, 1),
        ] {
            let walk = |_| {
                let mut at = random.f32() - 0.5;
                let next = |_| {
                    at = 0.98 * at + step * (random.f32() - 0.5);
                    (at * 64.0).round() / 64.0
                };
                (0..samples).map(next).collect()
            };
            let values: Vec<Vec<f32>> = (0..axes).map(walk).collect();
            let point = |n: usize| values.iter().map(|axis| axis[n]).collect::<Vec<_>>();
            let expected = (0..samples).map(|n| brute_force(&boxes, &point(n)));
            let expected: (Vec<_>, Vec<_>) =
                expected.map(|(d, label)| (d, f32::from(label))).unzip();
            for set in InstructionSet::available() {
                let [distances, labels] = set.scope(|| nearest(&index, &values));
                assert_eq!(
                    bits(&distances),
                    bits(&expected.0),
                    "{count} boxes on {set}"
                );
                assert_eq!(labels, expected.1, "{count} boxes on {set}");
            }
        }
    }
}

#[test]
fn a_sample_that_is_not_finite_spoils_only_itself() {
    let boxes = random_boxes(&mut Rng::with_seed(5), 100, 2);
    let values = [
        vec![0.3, f32::NAN, 0.3, 0.3],
        vec![2.0, 2.0, f32::INFINITY, 2.0],
    ];
    let [distances, _] = nearest(&BoxIndex::new(&boxes), &values);
    assert!(distances[1].is_nan() && distances[2].is_nan());
    assert_eq!(
        [distances[0], distances[3]],
        [brute_force(&boxes, &[0.3, 2.0]).0; 2]
    );
}

#[test]
fn a_tile_of_six_axes_and_two_thousand_boxes_matches_brute_force() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let mut boxes = random_boxes(&mut Rng::with_seed(6), 2000, 6);
    let mut text = String::from("tile_cells = 20\n[fields]\nheight = '0'\n");
    for (seed, name) in names.iter().enumerate() {
        text += &format!("{name} = 'perlin(x, y, wavelength = 400, seed = {seed})'\n");
    }
    for (label, boxes) in (0..).zip(boxes.chunks_mut(50)) {
        text += &format!("[[biome]]\nname = 'b{label}'\ncolor = '#102030'\nclimate = [\n");
        for one in boxes {
            one.label = label;
            one.spans = one
                .spans
                .iter()
                .map(|span| span.map(|end| end.clamp(-9.0, 9.0)))
                .collect();
            let spans = names.iter().zip(&one.spans);
            let spans: Vec<_> = spans
                .map(|(name, span)| format!("{name} = {span:?}"))
                .collect();
            text += &format!("{{ {} }},\n", spans.join(", "));
        }
        text += "]\n";
    }
    let world = world(&text);
    for lod in [0, 3, 12] {
        let grid = world.layout().tile(key(-1, 0, lod)).unwrap();
        let fields = Fields::generate(&world, &grid, &names, true).unwrap();
        let point = |n: usize| fields.values.iter().map(|axis| axis[n]).collect::<Vec<_>>();
        let expected = (0..grid.samples()).map(|n| brute_force(&boxes, &point(n)).1);
        assert_eq!(fields.biomes, Some(expected.collect()), "LOD {lod}");
    }
}

const BANDS: &str = r##"
[[biome]]
name = "sea"
color = "#000080"
weight = "-height"

[[biome]]
name = "land"
color = "#008000"
weight = "height"

[[biome]]
name = "twin"
color = "#008001"
weight = "height"
"##;

#[test]
fn the_highest_weight_wins_and_ties_go_to_the_first() {
    let world = hills("tile_cells = 64", BANDS);
    let grid = world.layout().tile(key(0, 0, 1)).unwrap();
    let heights = &Fields::generate(&world, &grid, &["height"], false)
        .unwrap()
        .values[0];
    let expected: Vec<_> = heights
        .iter()
        .map(|&height| u8::from(height > 0.0))
        .collect();
    assert!(expected.contains(&0) && expected.contains(&1));
    assert_eq!(biomes(&world, key(0, 0, 1)).unwrap(), expected);
}

#[test]
fn a_point_has_the_biome_of_its_sample() {
    let world = hills("tile_cells = 30", BANDS);
    let grid = world.layout().tile(key(-1, 2, 5)).unwrap();
    let at = (0..grid.samples()).map(|n| (grid.x(n % 31), grid.y(n / 31)));
    let (x, y): (Vec<_>, Vec<_>) = at.unzip();
    let mut found = vec![0.0; x.len()];
    let sampler = world.sampler(&[Output::Biome]).unwrap();
    sampler.points(&x, &y, &mut [&mut found]).unwrap();
    let tile = biomes(&world, key(-1, 2, 5)).unwrap();
    assert_eq!(found, tile.into_iter().map(f32::from).collect::<Vec<_>>());
}
