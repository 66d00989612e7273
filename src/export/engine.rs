//! What game engines expect of a heightmap, and the settings that import one at its true scale.
//!
//! East is +X in each. North is +Z in Unity, -Y in Unreal and -Z in Godot, so that no map is mirrored.

use std::fmt::{self, Display};

use super::{Error, Format, RowOrder, Sidecar};

/// Unreal's choices of quads a section and sections a component's side, the more usual first.
const LANDSCAPE_COMPONENTS: [(usize, usize); 12] = [
    (63, 2),
    (63, 1),
    (127, 2),
    (127, 1),
    (255, 2),
    (255, 1),
    (31, 2),
    (31, 1),
    (15, 2),
    (15, 1),
    (7, 2),
    (7, 1),
];
/// The most components along a landscape's side.
const MOST_COMPONENTS: usize = 32;

/// A game engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Terrain's Import Raw: r16
    Unity,
    /// Landscape's Import from File: png16 or r16
    Unreal,
    /// Terrain3D: exr or r16. HeightMapShape3D: f32
    Godot,
}

/// What to type into an engine: where, then each setting's name and value.
pub struct ImportSettings {
    /// How to reach the settings.
    pub place: &'static str,
    /// In the order that the engine shows them.
    pub settings: Vec<(&'static str, String)>,
}

impl Engine {
    /// The formats that it reads, the best first.
    pub fn formats(self) -> &'static [Format] {
        match self {
            Self::Unity => &[Format::R16],
            Self::Unreal => &[Format::Png16, Format::R16],
            Self::Godot => &[Format::Exr, Format::R16, Format::F32],
        }
    }

    /// A size that suits it, about a kilometre at a metre a sample.
    pub fn default_size(self) -> [usize; 2] {
        match self {
            Self::Unity => [1025; 2],
            Self::Unreal => [1009; 2],
            Self::Godot => [1024; 2],
        }
    }

    /// The order in which it takes rows.
    pub fn row_order(self) -> RowOrder {
        match self {
            Self::Unity => RowOrder::SouthFirst,
            Self::Unreal | Self::Godot => RowOrder::NorthFirst,
        }
    }

    /// Refuses what the engine could not import, or would stretch.
    pub fn check(self, format: Format, size: [usize; 2]) -> Result<(), Error> {
        if !self.formats().contains(&format) {
            let formats: Vec<_> = self.formats().iter().map(Format::to_string).collect();
            let formats = formats.join(" or ");
            return Err(Error::Invalid(format!(
                "{self} imports {formats}, not {format}"
            )));
        }
        let [width, height] = size;
        let sizes = match self {
            Self::Unity if width != height || !(5..=12).any(|n| width == (1 << n) + 1) => {
                "squares of 33, 65, 129, 257, 513, 1025, 2049 or 4097"
            }
            Self::Unreal if landscape_component(size).is_none() => {
                "whole components, as in sides of 127, 253, 505, 1009, 2017, 4033 or 8129"
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "{self} cannot import a size of {width} x {height}: it takes {sizes}"
        )))
    }

    /// The settings for a file that passed [`Self::check`].
    pub fn import_settings(self, file: &Sidecar) -> ImportSettings {
        match self {
            Self::Unity => unity(file),
            Self::Unreal => unreal(file),
            Self::Godot if file.format == Format::F32 => godot_shape(file),
            Self::Godot => godot_terrain3d(file),
        }
    }
}

impl Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

fn landscape_component(size: [usize; 2]) -> Option<(usize, usize)> {
    LANDSCAPE_COMPONENTS.into_iter().find(|(quads, sections)| {
        let fits = |side| (1..=MOST_COMPONENTS).any(|count| side == count * quads * sections + 1);
        size.into_iter().all(fits)
    })
}

/// Unity's height is `y + size_y * code / 65536`.
fn unity(file: &Sidecar) -> ImportSettings {
    let [east, north] = extent(file);
    ImportSettings {
        place: "Terrain Settings, Import Raw",
        settings: vec![
            ("Depth", "Bit 16".into()),
            ("Resolution", file.size[0].to_string()),
            ("Byte Order", "Windows".into()),
            ("Flip Vertically", "off".into()),
            ("Terrain Size", list([east, file.scale * 65536.0, north])),
            (
                "Transform Position",
                list([file.origin[0], file.offset, file.origin[1]]),
            ),
        ],
    }
}

/// Unreal's height in centimetres is `z + (code - 32768) / 128 * scale_z`.
fn unreal(file: &Sidecar) -> ImportSettings {
    let (quads, sections) = landscape_component(file.size).expect("the size was checked");
    let [across, down] = file.size.map(|side| (side - 1) / (quads * sections));
    let [x, y] = north_west(file);
    let centimetres = |metres: [f64; 3]| list(metres.map(|metres| metres * 100.0));
    ImportSettings {
        place: "Landscape mode, Manage, New, Import from File",
        settings: vec![
            ("Flip Y Axis", "off".into()),
            (
                "Scale",
                centimetres([file.spacing, file.spacing, file.scale * 128.0]),
            ),
            ("Section Size", format!("{quads} x {quads} Quads")),
            ("Sections Per Component", format!("{sections} x {sections}")),
            ("Number of Components", format!("{across} x {down}")),
            (
                "Actor Location, once made",
                centimetres([x, -y, file.offset + 32768.0 * file.scale]),
            ),
        ],
    }
}

/// Terrain3D's height is `height_offset + import_scale * value`, and an r16's value spans `r16_range`.
fn godot_terrain3d(file: &Sidecar) -> ImportSettings {
    let [x, y] = north_west(file);
    // There are 32 regions a side, half of them on each side of the origin.
    let ends = [x, y, x + extent(file)[0], file.origin[1]];
    let reach = ends
        .into_iter()
        .fold(0.0, |reach, end| end.abs().max(reach))
        / file.spacing;
    let region = ((reach / 16.0) as usize + 1)
        .next_power_of_two()
        .clamp(256, 2048);
    let (offset, scale) = if file.format == Format::R16 {
        (0.0, 1.0)
    } else {
        (file.offset, file.scale)
    };
    let mut settings = vec![
        ("Region Size", region.to_string()),
        ("Vertex Spacing", list([file.spacing])),
        ("Import Position", list([x, -y])),
        ("Import Scale", list([scale])),
        ("Height Offset", list([offset])),
    ];
    if file.format == Format::R16 {
        settings.push((
            "R16 Range",
            list([file.offset, file.offset + 65535.0 * file.scale]),
        ));
        settings.push(("R16 Size", list(file.size.map(|side| side as f64))));
    }
    ImportSettings {
        place: "Terrain3D, addons/terrain_3d/tools/importer.tscn",
        settings,
    }
}

/// The shape is centred on its node, with its samples one unit apart.
fn godot_shape(file: &Sidecar) -> ImportSettings {
    let [x, y] = [0, 1].map(|axis| file.origin[axis] + extent(file)[axis] / 2.0);
    ImportSettings {
        place: "HeightMapShape3D, on a CollisionShape3D",
        settings: vec![
            ("map_width", file.size[0].to_string()),
            ("map_depth", file.size[1].to_string()),
            (
                "map_data",
                "FileAccess.get_file_as_bytes(path).to_float32_array()".into(),
            ),
            ("Node Position", list([x, file.offset, -y])),
            ("Node Scale", list([file.spacing, file.scale, file.spacing])),
        ],
    }
}

/// Metres from the first sample to the last.
fn extent(file: &Sidecar) -> [f64; 2] {
    file.size.map(|side| (side - 1) as f64 * file.spacing)
}

fn north_west(file: &Sidecar) -> [f64; 2] {
    [file.origin[0], file.origin[1] + extent(file)[1]]
}

/// Numbers as a person would type them: to a millionth, and never `-0`.
fn list<const N: usize>(numbers: [f64; N]) -> String {
    numbers
        .map(|number| ((number * 1e6).round() / 1e6 + 0.0).to_string())
        .join(", ")
}
