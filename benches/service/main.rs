//! The service against a plain tonic server and against tonic's floor; queries; packed sizes.
//!
//! `cargo bench --bench service [-- calls latency library sizes]`. Needs Linux and `taskset`.

mod calls;
mod latency;
mod library;
mod load;
mod peers;
mod server;
mod sizes;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The terrain that both the service and the baseline serve.
const PERLIN: &str = "[fields]\nheight = '60 * perlin(x, y, wavelength = 250, octaves = 6)'";

type Section = (&'static str, fn() -> anyhow::Result<()>);

const SECTIONS: [Section; 4] = [
    ("calls", calls::run),
    ("latency", latency::run),
    ("library", library::run),
    ("sizes", sizes::run),
];

fn main() -> anyhow::Result<()> {
    let words = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'));
    let words: Vec<_> = words.collect();
    if words == [peers::COMMAND] {
        return peers::serve();
    }
    for word in &words {
        let names = SECTIONS.map(|(name, _)| name);
        anyhow::ensure!(names.contains(&&**word), "{word} is not one of {names:?}");
    }
    server::pin_client()?;
    for (name, run) in SECTIONS {
        if words.is_empty() || words.iter().any(|word| word == name) {
            run()?;
            println!();
        }
    }
    Ok(())
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

fn median(values: Vec<f64>) -> f64 {
    quantile(values, 0.5)
}

/// Seeded points in the square of this side whose south-west corner is the origin.
fn scatter(count: usize, side: f64) -> [Vec<f64>; 2] {
    let mut random = fastrand::Rng::with_seed(1);
    [(); 2].map(|()| (0..count).map(|_| side * random.f64()).collect())
}

/// Lines of sight up to 500 m long, between eyes 2 to 30 m above the first square kilometre.
fn sight_lines(world: &terrain::world::World, count: usize) -> Vec<terrain::query::Ray> {
    let (ground, [x, y]) = (terrain::query::Ground::new(world), scatter(2 * count, 1.0));
    let eye = |x: f64, y: f64| {
        let feet = ground.height(x, y).expect("the world is finite");
        [x, y, f64::from(feet) + 2.0 + 28.0 * x.fract()]
    };
    let line = |n: usize| {
        let [east, north] = [x[n], y[n]].map(|at| 350.0 + 324.0 * at);
        let [dx, dy] = [x[count + n], y[count + n]].map(|by| 700.0 * by - 350.0);
        terrain::query::Ray::between(eye(east, north), eye(east + dx, north + dy))
    };
    (0..count).map(line).collect()
}
