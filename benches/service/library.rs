//! The queries and the packed encoding, called directly, on one thread.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use parry3d_f64::math::Vector;
use parry3d_f64::query::RayCast;
use parry3d_f64::shape::HeightField;
use parry3d_f64::utils::Array2;
use terrain::grid::{Grid, TileKey};
use terrain::kernel::simd::InstructionSet;
use terrain::query::{Goal, Ground, HeightMode, Ray, Search, View, Viewers};
use terrain::tile::{Heightmap, packed};
use terrain::world::World;

use crate::{PERLIN, median, scatter, sight_lines};

const ORIGIN: TileKey = TileKey { x: 0, y: 0, lod: 0 };

pub fn run() -> Result<()> {
    let world = World::parse("perlin", PERLIN)?;
    let mut tiles = HashMap::new();
    for n in 0..16 {
        let (x, y) = (n % 4, n / 4);
        let key = TileKey { x, y, ..ORIGIN };
        tiles.insert(key, Arc::new(Heightmap::generate(&world, key)?));
    }
    let lookup = |key| tiles.get(&key).cloned();
    let grounds = [Ground::new(&world).with_tiles(&lookup), Ground::new(&world)];

    println!("| Query | With tiles | Without |\n|---|---|---|");
    heights(grounds);
    rays(grounds, &world)?;
    searches(grounds);
    println!("\n| Other | Time |\n|---|---|");
    parry(&world)?;
    viewers(&world)?;
    packing(&tiles[&ORIGIN], world.height_step())
}

/// The median time of some work, with its unit.
fn time<T, E: std::fmt::Debug>(mut work: impl FnMut() -> Result<T, E>) -> String {
    let mut batch = |calls: u32| {
        let start = Instant::now();
        for _ in 0..calls {
            black_box(work().expect("the work succeeds"));
        }
        start.elapsed().as_secs_f64() / f64::from(calls)
    };
    let calls = (0.005 / batch(2)).ceil() as u32;
    match median((0..15).map(|_| batch(calls)).collect()) {
        seconds @ ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        seconds @ ..1e-3 => format!("{:.1} us", seconds * 1e6),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

fn row<T>(
    name: &str,
    grounds: [Ground; 2],
    query: impl Fn(Ground) -> Result<T, terrain::query::QueryError>,
) {
    let [warm, cold] = grounds.map(|ground| time(|| query(ground)));
    println!("| {name} | {warm} | {cold} |");
}

fn heights(grounds: [Ground; 2]) {
    row("One height", grounds, |ground| {
        ground.height(black_box(300.5), 700.25)
    });
    for (name, count) in [
        ("1,000 heights in 1 km²", 1000),
        ("250,000 heights in 1 km²", 250_000),
    ] {
        let [x, y] = scatter(count, 1024.0);
        row(name, grounds, |ground| {
            ground.heights(&x, &y, HeightMode::Surface, false)
        });
    }
}

fn rays(grounds: [Ground; 2], world: &World) -> Result<()> {
    let lines = sight_lines(world, 1000);
    let one_by_one = |ground: Ground| {
        lines
            .iter()
            .try_for_each(|ray| ground.cast_ray(ray).map(drop))
    };
    row("1,000 lines of sight, together", grounds, |ground| {
        ground.cast_rays(&lines)
    });
    row("1,000 lines of sight, one by one", grounds, one_by_one);
    let level = Ray::between([1.0, 1.0, 45.0], [1020.0, 900.0, 45.0]);
    anyhow::ensure!(
        grounds[0].cast_ray(&level)?.is_none(),
        "the long ray is blocked"
    );
    row("A clear ray of 1.4 km", grounds, |ground| {
        ground.cast_ray(&level)
    });
    Ok(())
}

fn searches(grounds: [Ground; 2]) {
    let highest = Search {
        x: 512.0,
        y: 512.0,
        radius: 500.0,
        goal: Goal::Highest,
        ..Search::default()
    };
    let spawn = Search {
        goal: Goal::Nearest,
        min_height: Some(10.0),
        max_slope: Some(0.1),
        ..highest.clone()
    };
    row("The highest point within 500 m", grounds, |ground| {
        ground.find(&highest)
    });
    row("The nearest flat dry land", grounds, |ground| {
        ground.find(&spawn)
    });
}

/// The same lines of sight against a heightfield that is already built.
fn parry(world: &World) -> Result<()> {
    let grid = Grid {
        width: 1025,
        height: 1025,
        ..world.layout().tile(ORIGIN)?
    };
    let map = Heightmap::par_generate(world, grid)?;
    let heights = Array2::from_fn(1025, 1025, |j, i| f64::from(map.row(j)[i]));
    let field = HeightField::new(heights, Vector::new(1024.0, 1.0, 1024.0));
    let (lines, centre) = (sight_lines(world, 1000), Vector::new(512.0, 0.0, 512.0));
    let hits = |ray: &&Ray| {
        let [origin, along] = [ray.origin, ray.direction].map(|[x, y, z]| Vector::new(x, z, y));
        let ray = parry3d_f64::query::Ray::new(origin - centre, along);
        field.cast_local_ray(&ray, 1.0, true).is_some()
    };
    let taken = time(|| anyhow::Ok(lines.iter().filter(hits).count()));
    println!("| 1,000 lines of sight, parry3d's heightfield | {taken} |");
    Ok(())
}

fn viewers(world: &World) -> Result<()> {
    let [x, y] = scatter(1000, 30_000.0);
    let mut viewers: Vec<_> = x.iter().zip(&y).map(|(&x, &y)| [x, y]).collect();
    let plan = |planner: &mut Viewers, viewers: &[[f64; 2]]| {
        let view = View {
            viewers,
            radius: 2000.0,
            detail_radius: 250.0,
            ..View::default()
        };
        let updated = planner.update(&view);
        updated.map(|()| std::iter::from_fn(|| planner.next_step()).count())
    };
    let join = time(|| plan(&mut Viewers::new(world.layout()), &viewers));
    println!("| Planning for 1,000 viewers who join within 30 km | {join} |");
    let mut planner = Viewers::new(world.layout());
    plan(&mut planner, &viewers)?;
    let tick = time(|| {
        viewers.iter_mut().for_each(|[x, _]| *x += 1.0);
        plan(&mut planner, &viewers)
    });
    println!("| Planning after they all move 1 m | {tick} |");
    Ok(())
}

fn packing(tile: &Heightmap, step: f64) -> Result<()> {
    let pack = || packed::encode(tile.heights(), 257, step);
    for set in InstructionSet::available() {
        println!("| Packing a tile, {set} | {} |", set.scope(|| time(pack)));
    }
    let bytes = pack()?;
    println!("| Unpacking a tile | {} |", time(|| packed::decode(&bytes)));
    Ok(())
}
