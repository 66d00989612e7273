//! The tiles of an area.

use terrain::grid::{Layout, Surface, TileKey};
use terrain::query::{Area, tiles_in_area};

use super::{between, refused};

const LAYOUT: Layout = Layout {
    tile_cells: 24,
    spacing: 0.5,
    surface: Surface::MainDiagonal,
};

/// From a point to the nearest point of a tile.
pub fn distance(layout: &Layout, key: TileKey, [x, y]: [f64; 2]) -> f64 {
    let (grid, last) = (layout.tile(key).unwrap(), layout.tile_cells as usize);
    (x - x.clamp(grid.x(0), grid.x(last))).hypot(y - y.clamp(grid.y(0), grid.y(last)))
}

fn area(x: f64, y: f64, radius: f64, lod: u32) -> Area {
    Area { x, y, radius, lod }
}

#[test]
fn an_area_is_the_tiles_within_its_radius_nearest_first() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let [x, y, radius] = [-50.0, -50.0, 0.0].map(|low| between(&mut random, low, 100.0));
        let lod = random.u32(0..3);
        let mut keys = tiles_in_area(&LAYOUT, &area(x, y, radius, lod)).unwrap();
        let away = |key: &TileKey| distance(&LAYOUT, *key, [x, y]);
        assert!(keys.iter().map(away).is_sorted());

        let all = (-20..20).flat_map(|x| (-20..20).map(move |y| TileKey { x, y, lod }));
        keys.sort();
        assert_eq!(keys, Vec::from_iter(all.filter(|key| away(key) <= radius)));
    }
}

#[test]
fn the_tile_under_the_centre_comes_first_even_on_a_corner() {
    let origin = TileKey { x: 0, y: 0, lod: 0 };
    let keys = |radius| tiles_in_area(&LAYOUT, &area(0.0, 0.0, radius, 0)).unwrap();
    assert_eq!(keys(0.0), [origin]);
    assert_eq!(keys(30.0)[0], origin);
}

#[test]
fn an_area_stops_at_the_edge_of_the_world() {
    let keys = tiles_in_area(&LAYOUT, &area(1e9, -1e9, 100.0, 0)).unwrap();
    assert!(keys.len() > 50);
    assert!(keys.iter().all(|&key| LAYOUT.tile(key).is_ok()));
}

#[test]
fn bad_areas_are_refused_by_name() {
    for (area, field) in [
        (area(f64::NAN, 0.0, 1.0, 0), "area.x"),
        (area(0.0, 2e9, 1.0, 0), "area.y"),
        (area(0.0, 0.0, -1.0, 0), "area.radius"),
        (area(0.0, 0.0, 1e300, 0), "area.radius"),
        (area(0.0, 0.0, 2000.0, 0), "area.radius"),
        (area(0.0, 0.0, 1.0, 21), "area.lod"),
    ] {
        assert_eq!(refused(tiles_in_area(&LAYOUT, &area)), field);
    }
}
