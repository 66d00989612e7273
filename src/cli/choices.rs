//! The names and help of the library's enums, as values of options.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::export::{Engine, Format, MapLayer};
use crate::http::TileFormat;

macro_rules! choices {
    ($kind:ty { $($variant:ident $name:literal $help:literal,)* }) => {
        #[doc(hidden)]
        impl ValueEnum for $kind {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($name).help($help),)*
                })
            }
        }
    };
}

choices!(Format {
    F32 "f32" "Raw little-endian 32-bit floats, from the south",
    R16 "r16" "Raw little-endian 16-bit integers, from the south",
    Png16 "png16" "16-bit grey PNG, north at the top",
    Exr "exr" "32-bit float OpenEXR, north at the top",
    Glb "glb" "Binary glTF mesh, y up",
});

choices!(Engine {
    Unity "unity" "Terrain's Import Raw: r16",
    Unreal "unreal" "Landscape's Import from File: png16 or r16",
    Godot "godot" "Terrain3D: exr or r16. HeightMapShape3D: f32",
});

choices!(MapLayer {
    Terrarium "terrarium" "Heights as colours, for 3D terrain: 256 R + G + B / 256 - 32768",
    Relief "relief" "Shaded relief",
    Biomes "biomes" "Each biome's own colour; a pixel's palette index is its biome's index",
});

choices!(TileFormat {
    F32 "f32" "Heights as little-endian f32",
    R16 "r16" "Heights as little-endian u16, over the world's range",
    Packed "packed" "Heights in whole steps, compressed",
    Pb "pb" "The Tile message of the gRPC API",
    Glb "glb" "A binary glTF mesh",
});
