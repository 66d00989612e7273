use terrain::kernel::simd::InstructionSet;
use terrain::tile::{Heightmap, decode_normal, normals};
use terrain::world::World;

use super::{degrees_apart, hills, key, normal_at, world};

fn tile_normals(world: &World, x: i32, y: i32, lod: u32) -> Vec<[i8; 2]> {
    let map = Heightmap::generate(world, key(x, y, lod)).unwrap();
    normals(world, &map).unwrap().to_vec()
}

#[test]
fn normals_are_within_a_degree_of_central_differences() {
    for (cells, lod) in [(1, 0), (40, 0), (17, 3)] {
        let world = hills(&format!("tile_cells = {cells}\nspacing = 0.5"), "");
        let grid = world.layout().tile(key(-1, 0, lod)).unwrap();
        for (n, &code) in tile_normals(&world, -1, 0, lod).iter().enumerate() {
            let (x, y) = (grid.x(n % grid.width), grid.y(n / grid.width));
            let exact = normal_at(&world, x, y, grid.step());
            assert!(degrees_apart(decode_normal(code).map(f64::from), exact) < 1.0);
        }
    }
}

#[test]
fn neighbours_agree_on_their_border_normals() {
    let world = hills("tile_cells = 37\nspacing = 0.3", "");
    for (x, y, lod) in [(-1, -1, 0), (0, -1, 4), (80_000_000, 5, 0)] {
        let [here, east, north] =
            [(0, 0), (1, 0), (0, 1)].map(|(dx, dy)| tile_normals(&world, x + dx, y + dy, lod));
        for n in 0..38 {
            assert_eq!(here[n * 38 + 37], east[n * 38]);
            assert_eq!(here[37 * 38 + n], north[n]);
        }
    }
}

#[test]
fn every_instruction_set_gives_the_same_normals() {
    let world = hills("tile_cells = 50", "");
    let expected = tile_normals(&world, 2, 3, 0);
    for set in InstructionSet::available() {
        assert_eq!(
            set.scope(|| tile_normals(&world, 2, 3, 0)),
            expected,
            "{set}"
        );
    }
}

#[test]
fn the_tallest_cliff_has_a_level_normal() {
    let world = world("tile_cells = 2\n[fields]\nheight = 'if(x > 0.5, 3e38, -3e38)'");
    assert_eq!(
        tile_normals(&world, 0, 0, 0)[..3],
        [[-127, 0], [-127, 0], [0, 0]]
    );
}
