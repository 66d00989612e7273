//! A rectangle of one field as a file, and the sidecar that says how to read it.

use std::fmt;
use std::io::{BufWriter, Write};

use serde::Serialize;

use super::bands::{Bands, RowOrder};
use super::glb::Glb;
use super::{Destination, Error, exr, output_named, png};
use crate::edit::{Reader, Snapshot};
use crate::grid::Grid;
use crate::kernel::raster::extremes;
use crate::tile::encode_u16;
use crate::world::{Output, World};

const UNIT: [f32; 2] = [0.0, 1.0];

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// Raw little-endian 32-bit floats, from the south
    F32,
    /// Raw little-endian 16-bit integers, from the south
    R16,
    /// 16-bit grey PNG, north at the top
    Png16,
    /// 32-bit float OpenEXR, north at the top
    Exr,
    /// Binary glTF mesh, y up
    Glb,
}

impl Format {
    /// The format that a file name's extension stands for.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "f32" | "r32" => Some(Self::F32),
            "r16" | "raw" => Some(Self::R16),
            "png" => Some(Self::Png16),
            "exr" => Some(Self::Exr),
            "glb" => Some(Self::Glb),
            _ => None,
        }
    }

    /// The order of its rows, where no engine needs the other.
    pub fn row_order(self) -> RowOrder {
        match self {
            Self::F32 | Self::R16 | Self::Glb => RowOrder::SouthFirst,
            Self::Png16 | Self::Exr => RowOrder::NorthFirst,
        }
    }

    /// The greatest number that it stores, if it stores integers.
    fn greatest_code(self) -> Option<f64> {
        matches!(self, Self::R16 | Self::Png16).then_some(65535.0)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Which values become 0 and 1, or 0 and 65535.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    /// Floats are left alone, and integers span the field's bounds, as in tiles.
    World,
    /// This range. Values outside it are clamped.
    Range([f32; 2]),
    /// The least and the greatest value in the file. Neighbouring files will not match.
    Normalize,
}

/// What to export.
#[derive(Clone, Copy)]
pub struct Export<'a, G = &'a World> {
    /// Where the values come from: a `&World`, a `&Save` or a [`Snapshot`].
    pub world: G,
    /// Any field's name, or `biome`.
    pub field: &'a str,
    /// The samples.
    pub grid: Grid,
    /// The kind of file.
    pub format: Format,
    /// Which edge comes first. A mesh has no say in it.
    pub order: RowOrder,
    /// How values become the numbers stored.
    pub scaling: Scaling,
}

/// How to read an exported file: `value = offset + scale * stored`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Sidecar {
    /// The world's name.
    pub world: String,
    /// The world's fingerprint.
    pub fingerprint: String,
    /// The field's name.
    pub field: String,
    /// The kind of file.
    pub format: Format,
    /// Samples along x and y.
    pub size: [usize; 2],
    /// The position of the south-west sample.
    pub origin: [f64; 2],
    /// Metres between samples.
    pub spacing: f64,
    /// Which edge comes first.
    pub row_order: RowOrder,
    /// What the ends of the scale stand for. For unscaled floats, the field's bounds if it has any.
    pub range: Option<[f64; 2]>,
    /// The value of a stored 0.
    pub offset: f64,
    /// What a stored 1 adds to it.
    pub scale: f64,
    /// The name of each index, when the field is `biome`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub biomes: Vec<String>,
}

impl<'a, G: Into<Snapshot<'a>> + Copy + Sync> Export<'a, G> {
    /// Writes the file, on as many threads as the current rayon pool has, in bounded memory.
    pub fn write(&self, file: &Destination) -> Result<Sidecar, Error> {
        let reader = self.ground().reader(&[self.output()])?;
        if self.format == Format::Glb {
            Glb::check(&self.grid)?;
        }
        let bands = Bands {
            reader: &reader,
            grid: self.grid,
            order: self.order,
        };
        let range = self.range(bands)?;
        let scale = |values: &mut [f32]| {
            range
                .into_iter()
                .for_each(|range| stretch(values, range, UNIT))
        };
        match (self.format, range) {
            (Format::R16, Some(range)) => bands.run(
                |values| encode_u16(values, range),
                |_, codes| self.write_rows(&codes, file),
            ),
            (Format::Png16, Some(range)) => png::write_grey16(bands, range, file),
            (Format::R16 | Format::Png16, None) => Err(Error::Unbounded(self.field.into())),
            (Format::F32, _) => bands.run(scale, |values, ()| self.write_rows(values, file)),
            (Format::Exr, _) => exr::write(bands, scale, file),
            (Format::Glb, _) => self.write_mesh(&reader, range, file),
        }?;
        Ok(self.sidecar(range))
    }

    fn ground(&self) -> Snapshot<'a> {
        self.world.into()
    }

    fn output(&self) -> Output<'_> {
        output_named(self.ground().world(), self.field)
    }

    /// The range to spread over the stored numbers, if there is to be one.
    fn range(&self, bands: Bands) -> Result<Option<[f32; 2]>, Error> {
        Ok(match self.scaling {
            Scaling::Range(range) => Some(range),
            Scaling::World if self.format.greatest_code().is_none() => None,
            // Each code is then the index itself.
            Scaling::World if self.output() == Output::Biome => Some([0.0, 65535.0]),
            Scaling::World => self.bounds(),
            Scaling::Normalize => {
                let mut ends = Vec::new();
                bands.run(
                    |values| extremes(values),
                    |_, band| {
                        ends.extend(band);
                        Ok(())
                    },
                )?;
                Some(extremes(&ends))
            }
        })
    }

    fn bounds(&self) -> Option<[f32; 2]> {
        self.ground().bounds(self.output())
    }

    fn write_rows<T: bytemuck::Pod>(&self, band: &[T], file: &Destination) -> Result<(), Error> {
        if self.order == RowOrder::SouthFirst {
            return file.write(bytemuck::cast_slice(band));
        }
        let mut rows = self.order.rows(band, self.grid.width);
        rows.try_for_each(|row| file.write(bytemuck::cast_slice(row)))
    }

    fn write_mesh(
        &self,
        reader: &Reader,
        range: Option<[f32; 2]>,
        file: &Destination,
    ) -> Result<(), Error> {
        let mut heights = vec![0.0; self.grid.with_apron().samples()];
        reader.par_grid(&self.grid.with_apron(), &mut [&mut heights])?;
        if let Some(range) = range {
            // Only the apron can pass a range that was measured, and clamping it would bend normals.
            let is_measured = self.scaling == Scaling::Normalize;
            let limits = if is_measured {
                [f32::MIN, f32::MAX]
            } else {
                UNIT
            };
            stretch(&mut heights, range, limits);
        }
        let mesh = Glb {
            grid: self.grid,
            surface: self.ground().layout().surface,
            heights: &heights,
        };
        let mut out = BufWriter::with_capacity(1 << 18, file.handle());
        mesh.write(&mut out)
            .and_then(|()| out.flush())
            .map_err(|cause| file.error(cause))
    }

    fn sidecar(&self, scaled: Option<[f32; 2]>) -> Sidecar {
        let widen = |range: [f32; 2]| range.map(f64::from);
        let [low, high] = scaled.map_or([0.0, 1.0], widen);
        let biomes = if self.output() == Output::Biome {
            self.ground().world().biomes()
        } else {
            &[]
        };
        Sidecar {
            world: self.ground().world().name().into(),
            fingerprint: self.ground().fingerprint().to_string(),
            field: self.field.into(),
            format: self.format,
            size: [self.grid.width, self.grid.height],
            origin: [self.grid.x(0), self.grid.y(0)],
            spacing: self.grid.step(),
            row_order: self.order,
            range: scaled.or_else(|| self.bounds()).map(widen),
            offset: low,
            scale: (high - low) / self.format.greatest_code().unwrap_or(1.0),
            biomes: biomes.iter().map(|biome| biome.name.clone()).collect(),
        }
    }
}

/// Maps `range` onto 0 to 1, with both ends exact. An empty range gives 0.
fn stretch(values: &mut [f32], range: [f32; 2], [least, most]: [f32; 2]) {
    let [low, high] = range.map(f64::from);
    let scale = if high > low { 1.0 / (high - low) } else { 0.0 };
    for value in values {
        *value = (((f64::from(*value) - low) * scale) as f32).clamp(least, most);
    }
}
