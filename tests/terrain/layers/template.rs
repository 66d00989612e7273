use std::sync::LazyLock;

use rayon::ThreadPoolBuilder;
use terrain::kernel::hash::Seed;
use terrain::kernel::simd::InstructionSet;
use terrain::template::{LAYERS, Settings, Template};

use super::{bits, flood};

const SIDE: usize = 200;
/// Metres.
const PIXEL: f64 = 8.0;

static TEMPLATE: LazyLock<Template> = LazyLock::new(|| Template::new(&small(), Seed(1)));

fn small() -> Settings {
    Settings {
        size: SIDE as f64 * PIXEL,
        resolution: SIDE as u32,
        regions: 500,
        ..Settings::default()
    }
}

fn centre(index: usize) -> f64 {
    (index as f64 - (SIDE - 1) as f64 / 2.0) * PIXEL
}

/// A layer at every pixel's centre.
fn layer(template: &Template, name: &str) -> Vec<f32> {
    let centres: Vec<_> = (0..SIDE).map(centre).collect();
    super::raster_on_grid(&template.layer(name).unwrap(), &centres, &centres)
}

fn at(template: &Template, name: &str, x: f64, y: f64) -> f32 {
    super::raster_on_grid(&template.layer(name).unwrap(), &[x], &[y])[0]
}

fn metres_apart(a: usize, b: usize) -> f64 {
    (centre(a % SIDE) - centre(b % SIDE)).hypot(centre(a / SIDE) - centre(b / SIDE))
}

#[test]
fn without_a_warp_each_place_belongs_to_its_nearest_site() {
    let template = Template::new(
        &Settings {
            warp: 0.0,
            ..small()
        },
        Seed(2),
    );
    assert_eq!(template.sites().len(), 500);
    let sites = template.sites();
    for (n, region) in layer(&template, "region")
        .into_iter()
        .enumerate()
        .step_by(3)
    {
        let square =
            |[x, y]: [f64; 2]| (x - centre(n % SIDE)).powi(2) + (y - centre(n / SIDE)).powi(2);
        let nearest = (0..500).min_by_key(|&id| square(sites[id]) as u64);
        assert_eq!(Some(region as usize), nearest);
    }
}

#[test]
fn land_goes_by_region_and_takes_its_share() {
    let (regions, coast) = (layer(&TEMPLATE, "region"), layer(&TEMPLATE, "coast"));
    let mut sides = [[false; 2]; 500];
    // Smoothing moves the shore by up to a pixel.
    for (&region, &coast) in regions
        .iter()
        .zip(&coast)
        .filter(|(_, coast)| coast.abs() > 4.0)
    {
        sides[region as usize][usize::from(coast > 0.0)] = true;
    }
    assert!(!sides.contains(&[true, true]));
    let land = sides.iter().filter(|[_, land]| *land).count();
    assert!((165..=175).contains(&land), "{land}");
}

#[test]
fn distances_match_brute_force() {
    let [regions, land, coast, border] =
        ["region", "land", "coast", "border"].map(|name| layer(&TEMPLATE, name));
    let mut checked = 0;
    for pixel in (0..SIDE * SIDE)
        .step_by(53)
        .filter(|&pixel| land[pixel] > 0.9)
    {
        let nearest = |differs: &dyn Fn(usize) -> bool| {
            let others = (0..SIDE * SIDE).filter(|&other| differs(other));
            others
                .map(|other| metres_apart(pixel, other))
                .fold(f64::INFINITY, f64::min)
                - PIXEL / 2.0
        };
        let to_border = nearest(&|other| regions[other] != regions[pixel]);
        assert!((f64::from(border[pixel]) - to_border).abs() < PIXEL);
        // Smoothing hides inlets one pixel wide from `land`, though `coast` counts them.
        let (to_inlet, to_sea) = (
            nearest(&|other| land[other] < 0.9),
            nearest(&|other| land[other] < 0.5),
        );
        assert!((to_inlet - PIXEL..to_sea + PIXEL).contains(&coast[pixel].into()));
        checked += 1;
    }
    assert!(checked > 100);
}

#[test]
fn the_base_rises_from_the_open_sea_to_the_interior() {
    let (coast, base) = (layer(&TEMPLATE, "coast"), layer(&TEMPLATE, "base"));
    let means = (-3..5).map(|band| {
        let within = |n: &usize| (coast[*n] / 24.0).floor() == band as f32;
        let values: Vec<_> = (0..base.len()).filter(within).map(|n| base[n]).collect();
        values.iter().sum::<f32>() / values.len() as f32
    });
    let means: Vec<_> = means.collect();
    assert!(
        means.is_sorted() && means[2] < 0.0 && means[3] > 0.0,
        "{means:?}"
    );
}

#[test]
fn a_range_is_one_long_chain() {
    for seed in 0..4 {
        let settings = Settings {
            ranges: 1,
            continents: 1,
            ..small()
        };
        let mountains = layer(&Template::new(&settings, Seed(seed)), "mountains");
        let high: Vec<_> = (0..SIDE * SIDE).filter(|&n| mountains[n] > 0.15).collect();
        let chain = flood(SIDE, high[high.len() / 2], |n| mountains[n] > 0.02);
        assert!(high.iter().filter(|n| chain.contains(n)).count() > high.len() * 9 / 10);
        let farthest = |from| high.iter().map(move |&to| metres_apart(from, to));
        let length = high
            .iter()
            .step_by(20)
            .flat_map(|&from| farthest(from))
            .fold(0.0, f64::max);
        let width = high.len() as f64 * PIXEL * PIXEL / length;
        assert!(length > 3.0 * width, "{length} by {width}");
    }
}

#[test]
fn every_river_reaches_the_sea() {
    let (river, coast) = (layer(&TEMPLATE, "river"), layer(&TEMPLATE, "coast"));
    let is_river = |n: usize| f64::from(river[n]) < 0.8 * PIXEL;
    let wet: Vec<_> = (0..SIDE * SIDE).filter(|&n| is_river(n)).collect();
    assert!(wet.len() > 500);
    for &pixel in wet.iter().step_by(10) {
        assert!(
            flood(SIDE, pixel, is_river)
                .iter()
                .any(|&n| f64::from(coast[n]) < 1.5 * PIXEL)
        );
    }
}

#[test]
fn the_origin_is_land_and_past_the_edge_lies_open_sea() {
    let extremes = [
        (64, 64, 2.0, 1.0, 64),
        (65, 264, 0.0, 0.01, 1),
        (101, 64, 1.0, 0.35, 4),
    ];
    for (seed, (resolution, regions, warp, land, continents)) in
        (0..30).zip(extremes.iter().copied().cycle())
    {
        let settings = Settings {
            resolution,
            regions,
            warp,
            land,
            continents,
            ..small()
        };
        let template = Template::new(&settings, Seed(seed));
        assert!(at(&template, "coast", 0.0, 0.0) > 0.0, "seed {seed}");
        for along in (-20..=20).map(|step| f64::from(step) * 45.0) {
            for (x, y) in [(along, 850.0), (-1e9, along), (850.0, along), (along, -1e9)] {
                let values = LAYERS.map(|name| at(&template, name, x, y));
                assert_eq!(values, LAYERS.map(|name| at(&template, name, 1e9, 1e9)));
            }
        }
        let outside = ["region", "land", "base", "mountains", "height"];
        assert_eq!(
            outside.map(|name| at(&template, name, 1e9, 0.0)),
            [-1.0, 0.0, -1.0, 0.0, -1.0]
        );
    }
}

#[test]
fn a_world_may_be_all_sea() {
    let template = Template::new(
        &Settings {
            land: 0.0,
            ..small()
        },
        Seed(1),
    );
    assert_eq!(template.layer("height").unwrap().bounds(), [-1.0, -1.0]);
}

#[test]
fn threads_and_instruction_sets_change_nothing() {
    let all = |template: &Template| LAYERS.map(|name| bits(&layer(template, name)));
    let pool = |threads| {
        ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
    };
    let build = || all(&Template::new(&small(), Seed(1)));
    assert!(pool(5).install(build) == all(&TEMPLATE));
    for set in InstructionSet::available() {
        assert!(
            pool(1).install(|| set.scope(build)) == all(&TEMPLATE),
            "{set}"
        );
    }
}

#[test]
fn a_bad_setting_is_named() {
    let cases = [
        ("size = nan", "size"),
        ("resolution = 5000", "resolution"),
        ("regions = 3", "regions"),
        ("regions = 2000\nresolution = 64", "regions"),
        ("warp = -1", "warp"),
        ("continents = 0", "continents"),
        ("land = 1.5", "land"),
        ("ranges = 1000", "ranges"),
        ("river_basin = 2", "river_basin"),
    ];
    for (text, key) in cases {
        assert_eq!(
            toml::from_str::<Settings>(text)
                .unwrap()
                .check()
                .unwrap_err()
                .key,
            key
        );
    }
}
