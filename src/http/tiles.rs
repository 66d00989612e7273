//! `/v1/worlds/{name}/tiles/{lod}/{x}/{y}.{format}`

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use bytes::Bytes;

use super::query::{Call, parse};
use super::{Api, TileFormat};
use crate::export::tile_glb;
use crate::grid::{Grid, TileKey};
use crate::service::{Client, Error, ErrorKind, FileKey, MAX_REPLY_BYTES, Reservation, quoted};
use crate::tile::{Layer, MeshOptions};
use crate::world::World;

pub async fn get(State(api): State<Api>, mut call: Call) -> Result<Response, Error> {
    let [lod, x, file] = ["lod", "x", "file"].map(|name| call.segment(name));
    let (y, format) = split_format(&file)?;
    let key = TileKey {
        x: parse("x", &x, "a 32-bit integer")?,
        y: parse("y", y, "a 32-bit integer")?,
        lod: parse("lod", &lod, "a level of detail")?,
    };
    let layers: Arc<[Layer]> = match format {
        TileFormat::Pb => take_layers(&mut call)?.into(),
        _ => [format.heights()].into(),
    };
    let stride = match format {
        TileFormat::Glb => take_stride(&mut call)?,
        _ => 1,
    };
    let (world, caching) = call.world(&api).await?;
    let grid = world
        .layout()
        .tile(key)
        .map_err(|error| Error::invalid("key", error))?;
    let tagged = caching.of(
        &world,
        (
            format,
            key,
            stride,
            (format == TileFormat::Pb).then_some(&layers),
        ),
    );
    if let Some(response) = tagged.not_modified() {
        return Ok(response);
    }

    let body = match format {
        TileFormat::Glb => glb(&api, &call.client, &world, (key, stride), &grid).await?,
        _ => {
            let (tile, room) = api.service.tile(&call.client, &world, key, &layers).await?;
            (format.encode(tile), room)
        }
    };
    let content_type = match format {
        TileFormat::Glb => "model/gltf-binary",
        TileFormat::Pb => "application/x-protobuf",
        _ => "application/octet-stream",
    };
    let mut response = tagged.reply(content_type, body);
    response
        .headers_mut()
        .extend(geometry(&world, &grid, format));
    Ok(response)
}

fn split_format(file: &str) -> Result<(&str, TileFormat), Error> {
    let (y, extension) = file.rsplit_once('.').unwrap_or((file, ""));
    let mut formats = TileFormat::ALL.into_iter();
    let format = formats
        .find(|format| format.extension() == extension)
        .ok_or_else(|| {
            let message = format!("{} is not f32, r16, packed, pb or glb", quoted(extension));
            Error::at(ErrorKind::NotFound, "format", message)
        })?;
    Ok((y, format))
}

/// The `Layers` message of the gRPC API, from the query string.
fn take_layers(call: &mut Call) -> Result<Vec<Layer>, Error> {
    let encoding = call.take("height_encoding").unwrap_or("f32".into());
    let mut layers = Vec::from_iter(
        Layer::HEIGHTS
            .into_iter()
            .find(|layer| layer.name() == encoding),
    );
    if layers.is_empty() && encoding != "none" {
        let message = format!("{} is not f32, u16, packed or none", quoted(&encoding));
        return Err(Error::invalid("height_encoding", message));
    }
    for layer in Layer::SWITCHES {
        if call.flag(layer.name())? {
            layers.push(layer);
        }
    }
    let mesh = MeshOptions {
        stride: take_stride(call)?,
        skirts: call.flag("skirts")?,
        indices: !call.flag("omit_indices")?,
        uvs: !call.flag("omit_uvs")?,
    };
    let fields = call.take("fields").unwrap_or_default();
    let fields = fields.split_terminator(',').map(Into::into).collect();
    Ok(Layer::list(
        layers,
        call.flag("mesh")?.then_some(mesh),
        fields,
    ))
}

fn take_stride(call: &mut Call) -> Result<u32, Error> {
    let stride = call.take("stride");
    Ok(stride
        .map_or(Ok(1), |text| parse("stride", &text, "a whole number"))?
        .max(1))
}

async fn glb(
    api: &Api,
    client: &Client,
    world: &World,
    (key, stride): (TileKey, u32),
    grid: &Grid,
) -> Result<(Bytes, Reservation), Error> {
    let options = MeshOptions {
        stride,
        ..MeshOptions::default()
    };
    let size = options.size(grid);
    let bytes = size.bytes + 2048;
    if bytes >= MAX_REPLY_BYTES {
        let message = format!(
            "this world's tiles take {bytes} bytes as glb, past the limit of 4 MiB for a reply; \
             ask for ?stride=2, or use `terrain bake`"
        );
        return Err(Error::invalid("format", message));
    }
    let nanos = size.vertices as f64 * world.height().grid_cost(grid.step() * f64::from(stride))
        + bytes as f64 / 4.0;
    let cost = Duration::from_nanos(nanos as u64);
    let file = FileKey {
        world: world.fingerprint(),
        tile: key,
        format: ("glb", stride),
    };
    let world = world.clone();
    api.service
        .file(client, file, cost, move || {
            Ok(tile_glb(&world, key, stride)?)
        })
        .await
}

/// What a client needs to place and scale a file of bare numbers.
fn geometry(
    world: &World,
    grid: &Grid,
    format: TileFormat,
) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
    let range = world.height_range().filter(|_| format == TileFormat::R16);
    let range = range.map(|range| range.map(f64::from));
    let headers = [
        ("terrain-fingerprint", world.fingerprint().to_string()),
        ("terrain-size", grid.width.to_string()),
        ("terrain-origin", format!("{},{}", grid.x(0), grid.y(0))),
        ("terrain-spacing", grid.step().to_string()),
    ];
    let range = range.map(|[low, high]| ("terrain-height-range", format!("{low},{high}")));
    headers.into_iter().chain(range).map(|(name, value)| {
        (
            HeaderName::from_static(name),
            value.try_into().expect("numbers are valid in headers"),
        )
    })
}
