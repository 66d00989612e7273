use std::collections::HashMap;

use terrain::tile::{Heightmap, Mesh, MeshOptions};
use terrain::world::World;

use super::{cross, degrees_apart, height_at, hills, key, normal_at};

fn mesh(world: &World, x: i32, y: i32, options: MeshOptions) -> Mesh {
    let map = Heightmap::generate(world, key(x, y, 0)).unwrap();
    Mesh::generate(world, &map, options).unwrap()
}

fn options(stride: u32, skirts: bool) -> MeshOptions {
    MeshOptions {
        stride,
        skirts,
        ..MeshOptions::default()
    }
}

fn triangles(mesh: &Mesh) -> impl Iterator<Item = [[f64; 3]; 3]> {
    let corner = |index: u32| mesh.positions[index as usize].map(f64::from);
    mesh.indices
        .as_chunks()
        .0
        .iter()
        .map(move |indices| indices.map(corner))
}

/// Points the way that the triangle faces, and is twice its area long.
fn facing([a, b, c]: [[f64; 3]; 3]) -> [f64; 3] {
    cross(
        [0, 1, 2].map(|n| b[n] - a[n]),
        [0, 1, 2].map(|n| c[n] - a[n]),
    )
}

#[test]
fn triangles_lie_on_the_surface() {
    for surface in ["main_diagonal", "anti_diagonal"] {
        let world = hills(&format!("tile_cells = 9\nsurface = '{surface}'"), "");
        let map = Heightmap::generate(&world, key(-2, 1, 0)).unwrap();
        for [a, b, c] in triangles(&mesh(&world, -2, 1, MeshOptions::default())) {
            let [x, y, z] = [0, 1, 2].map(|n| 0.5 * a[n] + 0.3 * b[n] + 0.2 * c[n]);
            let corners = map.corners(x as usize, y as usize);
            let ground = world.layout().surface.height(corners, x.fract(), y.fract());
            assert!((z - ground).abs() < 1e-9, "{surface} at ({x}, {y})");
        }
    }
}

#[test]
fn a_bilinear_world_uses_the_main_diagonal() {
    let [bilinear, main] = ["bilinear", "main_diagonal"]
        .map(|surface| hills(&format!("tile_cells = 4\nsurface = '{surface}'"), ""))
        .map(|world| mesh(&world, 0, 0, MeshOptions::default()));
    assert_eq!(bilinear, main);
}

#[test]
fn any_stride_covers_the_tile_with_true_vertices() {
    let world = hills("tile_cells = 14\nspacing = 0.5", "");
    for stride in [1, 2, 3, 14, u32::MAX] {
        let mesh = mesh(&world, 1, -1, options(stride, false));
        let areas: Vec<_> = triangles(&mesh)
            .map(|corners| facing(corners)[2] / 2.0)
            .collect();
        assert!(areas.iter().all(|&area| area > 0.0), "all face up");
        assert_eq!(areas.iter().sum::<f64>(), 49.0);
        for (n, &[x, y, z]) in mesh.positions.iter().enumerate() {
            let (east, north) = (7.0 + f64::from(x), f64::from(y) - 7.0);
            assert_eq!(z, height_at(&world, east, north));
            let normal = mesh.normals[n].map(f64::from);
            assert!(degrees_apart(normal, normal_at(&world, east, north, 0.5)) < 1e-3);
            assert!((normal.iter().map(|part| part * part).sum::<f64>() - 1.0).abs() < 1e-6);
            assert_eq!(
                mesh.uvs[n],
                [x, y].map(|at| (at / 7.0 * 65535.0).round() as u16)
            );
        }
    }
}

#[test]
fn neighbours_agree_on_their_border_vertices() {
    let world = hills("tile_cells = 10", "");
    let [west, east] = [-1, 0].map(|x| mesh(&world, x, 0, options(3, false)));
    for row in 0..5 {
        assert_eq!(
            west.positions[row * 5 + 4][1..],
            east.positions[row * 5][1..]
        );
        assert_eq!(west.normals[row * 5 + 4], east.normals[row * 5]);
    }
}

#[test]
fn skirts_face_outwards_and_are_open_only_below_the_ground() {
    let world = hills("tile_cells = 8", "");
    let mesh = mesh(&world, 0, 0, options(3, true));
    for corners in triangles(&mesh).skip(18) {
        let [x, y, z] = facing(corners);
        assert_eq!(z, 0.0);
        assert!(x * (corners[0][0] - 4.0) + y * (corners[0][1] - 4.0) > 0.0);
    }
    let mut uses = HashMap::new();
    for &[a, b, c] in mesh.indices.as_chunks().0 {
        for (from, to) in [(a, b), (b, c), (c, a)] {
            *uses.entry([from.min(to), from.max(to)]).or_insert(0) += 1;
        }
    }
    uses.retain(|_, count| *count == 1);
    assert_eq!(uses.len(), 12);
    let lowest = Heightmap::generate(&world, key(0, 0, 0)).unwrap().min();
    assert!(
        uses.keys()
            .flatten()
            .all(|&end| mesh.positions[end as usize][2] < lowest)
    );
}

#[test]
fn the_size_is_known_before_the_work() {
    let world = hills("tile_cells = 11", "");
    let grid = world.layout().tile(key(0, 0, 0)).unwrap();
    for choice in 0..32 {
        let options = MeshOptions {
            stride: choice / 8,
            skirts: choice & 1 > 0,
            indices: choice & 2 > 0,
            uvs: choice & 4 > 0,
        };
        let (size, mesh) = (options.size(&grid), mesh(&world, 0, 0, options));
        let vertices = [
            mesh.positions.bytes(),
            mesh.normals.bytes(),
            mesh.uvs.bytes(),
        ];
        assert_eq!(
            size.bytes,
            vertices.concat().len() + mesh.indices.bytes().len()
        );
        assert_eq!(size.vertices, mesh.positions.len());
        assert_eq!(
            mesh.indices.len(),
            if options.indices {
                3 * size.triangles
            } else {
                0
            }
        );
    }
}

#[test]
fn a_default_tile_fits_a_message_with_its_other_layers() {
    let grid = hills("", "").layout().tile(key(0, 0, 0)).unwrap();
    let heights_normals_and_biomes = (4 + 2 + 1) * grid.samples();
    assert!(options(1, true).size(&grid).bytes + heights_normals_and_biomes < 4 << 20);
}
