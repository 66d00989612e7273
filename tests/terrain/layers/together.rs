//! Layers that are made in one pass are those that are made one by one.

use terrain::tile::{self, Heightmap, Layer, Mesh, MeshOptions, Tile};
use terrain::world::{World, builtin};

use super::key;

#[test]
fn every_layer_of_a_tile_equals_its_own_generators() {
    for (name, _) in builtin::WORLDS {
        let world = World::builtin(name).unwrap();
        let options = MeshOptions {
            stride: 3,
            skirts: true,
            ..MeshOptions::default()
        };
        let fields = [world.published(), &["height".into()]].concat();
        let layers = Layer::list(
            Layer::HEIGHTS.into_iter().chain(Layer::SWITCHES),
            Some(options),
            fields.clone(),
        );
        for key in [key(0, 0, 0), key(-7, 3, 1)] {
            let together = Tile::generate(&world, key, &layers).unwrap();
            let map = Heightmap::generate(&world, key).unwrap();
            let mesh = Mesh::generate(&world, &map, options).unwrap();
            let field = |name: &String| {
                tile::Fields::generate(&world, map.grid(), &[name], false)
                    .unwrap()
                    .values[0]
                    .bytes()
                    .to_vec()
            };
            let apart = [
                map.bytes(),
                map.to_u16(&world).unwrap().bytes(),
                &tile::packed::encode(map.heights(), map.grid().width, world.height_step())
                    .unwrap(),
                tile::normals(&world, &map).unwrap().bytes(),
                &tile::biomes(&world, key).unwrap(),
                mesh.positions.bytes(),
                mesh.normals.bytes(),
                mesh.uvs.bytes(),
                mesh.indices.bytes(),
            ]
            .map(<[u8]>::to_vec);
            let apart = apart.into_iter().chain(fields.iter().map(field));
            assert!(
                layers
                    .iter()
                    .filter_map(|layer| together.bytes(layer))
                    .eq(apart),
                "{name}"
            );
            assert_eq!(
                together.objects(),
                tile::objects(&world, key, None).unwrap()
            );
            assert_eq!(together.extremes(), Some([map.min(), map.max()]));
            assert!(together.encoded_len() <= Tile::estimate(&world, key, &layers).unwrap().bytes);
        }
    }
}
