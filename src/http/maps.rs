//! `/v1/worlds/{name}/map/{layer}/{z}/{x}/{y}.png` and `/v1/worlds/{name}/map/{layer}.json`

use std::fmt::Write;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::{HOST, VARY};
use axum::http::uri::Authority;
use axum::response::Response;

use super::query::{Call, Segments, parse};
use super::resources::escaped;
use super::{Api, Caching, map_url};
use crate::export::{MapLayer, MapTile};
use crate::grid::TileKey;
use crate::service::{Error, ErrorKind, quoted};
use crate::world::{Overrides, World};

/// The header in which a proxy says how the client reached it.
const FORWARDED_PROTO: &str = "x-forwarded-proto";

pub async fn image(
    State(api): State<Api>,
    Segments([name, layer, z, x, file]): Segments<[String; 5]>,
    mut call: Call,
) -> Result<Response, Error> {
    let index = |field, text| parse::<u32>(field, text, "a whole number, 0 or more");
    let (z, x, y) = (
        index("z", &z)?,
        index("x", &x)?,
        index("y", stem(&file, ".png")?)?,
    );
    let tile = MapTile::new(z, x, y)?;
    let (world, caching) = call.world(&api, name).await?;
    let layer = find_layer(&world, &layer)?;
    let tagged = caching.of(&world, (layer, tile));
    if let Some(response) = tagged.not_modified() {
        return Ok(response);
    }

    let key = (
        layer.name(),
        0,
        TileKey {
            x: x as i32,
            y: y as i32,
            lod: z,
        },
    );
    // Colouring and compressing take about 10 ns a pixel.
    let each = match layer {
        MapLayer::Biomes => world.published_cost(Some(tile.pixel_size())),
        _ => world.height().grid_cost(tile.pixel_size()),
    };
    let cost = Duration::from_nanos((65536.0 * (each + 10.0)) as u64);
    let make = move |world: &World, _: &_| Ok(layer.png(world, tile)?.into());
    let png = api
        .service
        .cached(&call.client, &world, key, cost, make)
        .await?;
    Ok(tagged.reply("image/png", png))
}

pub async fn tile_json(
    State(api): State<Api>,
    Segments([name, file]): Segments<[String; 2]>,
    mut call: Call,
) -> Result<Response, Error> {
    let choice = call.choice(name)?;
    let world = api.service.world(&call.client, &choice).await?;
    let layer = find_layer(&world, stem(&file, ".json")?)?;
    let url = map_url(&base_url(&api, &call)?, &world, layer) + &pin(&world, &choice.overrides);
    let zooms = 0..=MapTile::zoom_for(world.layout().spacing);
    let caching = Caching::new(&call, !choice.fingerprint.is_empty());
    let mut response = caching.json(&layer.tile_json(&world, &url, zooms, None));
    response
        .headers_mut()
        .insert(VARY, HeaderValue::from_static(FORWARDED_PROTO));
    Ok(response)
}

fn stem<'a>(file: &'a str, extension: &str) -> Result<&'a str, Error> {
    file.strip_suffix(extension).ok_or_else(|| {
        let message = format!("{} does not end in {extension}", quoted(file));
        Error::at(ErrorKind::NotFound, "format", message)
    })
}

fn find_layer(world: &World, name: &str) -> Result<MapLayer, Error> {
    let message = match MapLayer::ALL.into_iter().find(|layer| layer.name() == name) {
        Some(layer) if layer.exists_in(world) => return Ok(layer),
        Some(_) => "this world has no biomes".into(),
        None => format!("{} is not terrarium, relief or biomes", quoted(name)),
    };
    Err(Error::at(ErrorKind::NotFound, "layer", message))
}

/// The scheme and host by which the client reached this server. TileJSON's URLs must be absolute.
fn base_url(api: &Api, call: &Call) -> Result<String, Error> {
    let header = || Authority::try_from(call.headers.get(HOST)?.as_bytes()).ok();
    let host = call.uri.authority().cloned().or_else(header);
    let host = host.ok_or_else(|| Error::invalid("host", "the header is missing or malformed"))?;
    // Each proxy may add its own to the list, and the first is the client's.
    let forwarded = call.headers.get(FORWARDED_PROTO);
    let secure = forwarded.map_or(api.tls, |list| list.as_bytes().starts_with(b"https"));
    Ok(format!(
        "{}://{host}",
        if secure { "https" } else { "http" }
    ))
}

/// A query string that names exactly this world, so that its images can be cached for ever.
fn pin(world: &World, overrides: &Overrides) -> String {
    let mut query = format!("?fingerprint={}", world.fingerprint());
    let seed = overrides.seed.map(|seed| ("seed".into(), seed.to_string()));
    let params = overrides.params.iter();
    let params =
        params.map(|(name, value)| (format!("params.{}", escaped(name)), value.to_string()));
    for (key, value) in seed.into_iter().chain(params) {
        write!(query, "&{key}={value}").expect("a string takes every write");
    }
    query
}
