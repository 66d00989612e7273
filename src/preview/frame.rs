//! One picture of the view, drawn as `terrain render` draws it.
//!
//! A reply is a little-endian u32, that many bytes of JSON, and then arrays, each a multiple of four
//! bytes long: RGBA from the north; if asked for, f32 heights from the south; and for each kind of
//! object, pairs of f32 metres from the south-west sample.

use serde::Deserialize;
use serde_json::json;

use super::session::Settings;
use super::{Problems, Session};
use crate::export::{self, Markers, Picture, Subject, output_named};

/// The most samples along a frame's side.
const MAX_SIDE: usize = 4096;

#[derive(Deserialize)]
pub struct Request {
    settings: Settings,
    layer: Layer,
    /// The south-west sample.
    origin: [f64; 2],
    size: [usize; 2],
    spacing: f64,
    shade: bool,
    objects: bool,
    /// Whether to send the heights, for the 3D view.
    shape: bool,
}

/// What to draw, unless the settings have an expression.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Relief,
    Biomes,
    Field(String),
}

pub fn draw(session: &Session, request: &Request) -> Result<Vec<u8>, Problems> {
    if request.size.iter().any(|&side| side > MAX_SIDE) {
        return Err(Problems::plain(format!(
            "size: past the limit of {MAX_SIDE} samples a side"
        )));
    }
    let (world, expression) = session.compile(&request.settings)?;
    let subject = match (expression, &request.layer) {
        (Some(sampler), _) => Subject::Values(sampler),
        (_, Layer::Relief) => Subject::Relief,
        (_, Layer::Biomes) => Subject::Biomes,
        (_, Layer::Field(name)) => Subject::Values(world.sampler(&[output_named(&world, name)])?),
    };
    let grid = export::grid(
        &world.layout(),
        request.origin,
        request.size,
        request.spacing,
    )?;
    let picture = Picture::draw(&world, &grid, &subject, request.shade)?;
    let markers = if request.objects {
        Markers::find(&world, &grid)?
    } else {
        Vec::new()
    };

    let origin = [grid.x(0), grid.y(0)];
    let header = json!({"origin": origin, "legend": picture.legend(&world), "markers": markers});
    let mut header = header.to_string().into_bytes();
    header.resize(header.len().next_multiple_of(4), b' ');

    let mut reply = Vec::with_capacity(4 + header.len() + 8 * grid.samples());
    reply.extend((header.len() as u32).to_le_bytes());
    reply.extend(header);
    reply.extend(
        picture
            .pixels
            .iter()
            .flat_map(|&[red, green, blue]| [red, green, blue, 255]),
    );
    if request.shape {
        picture
            .shape()
            .for_each(|row| reply.extend_from_slice(bytemuck::cast_slice(row)));
    }
    for object in markers.iter().flat_map(|kind| &kind.objects) {
        let offset = [object.x - origin[0], object.y - origin[1]].map(|metres| metres as f32);
        reply.extend_from_slice(bytemuck::cast_slice(&offset));
    }
    Ok(reply)
}
