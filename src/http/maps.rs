//! `/v1/worlds/{name}/map/{layer}/{z}/{x}/{y}.png` and `/v1/worlds/{name}/map/{layer}.json`

use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::{HOST, VARY};
use axum::http::uri::Authority;
use axum::response::Response;

use super::query::{Call, parse};
use super::resources::{escaped, world_url};
use super::{Address, Api, Caching};
use crate::export::{MapLayer, MapTile, RENDERER_VERSION};
use crate::grid::TileKey;
use crate::service::{Error, ErrorKind, FileKey, quoted};
use crate::world::{Output, Overrides, World};

/// The header in which a proxy says how the client reached it.
const FORWARDED_PROTO: &str = "x-forwarded-proto";

pub async fn image(State(api): State<Api>, mut call: Call) -> Result<Response, Error> {
    let [layer, z, x, file] = ["layer", "z", "x", "file"].map(|name| call.segment(name));
    let index = |field, text| parse::<u32>(field, text, "a whole number, 0 or more");
    let (z, x, y) = (
        index("z", &z)?,
        index("x", &x)?,
        index("y", stem(&file, ".png")?)?,
    );
    let tile = MapTile::new(z, x, y)?;
    let choice = call.choice()?;
    let world = api.service.world(&call.client, &choice).await?;
    let (layer, version) = layer.split_once(".v").unwrap_or((&layer, ""));
    let layer = find_layer(&world, layer)?;
    // Another release may draw the same world differently.
    let is_pinned = !choice.fingerprint.is_empty() && version == RENDERER_VERSION.to_string();
    let tagged = Caching::new(&call, is_pinned).of(&world, (layer, tile, RENDERER_VERSION));
    if let Some(response) = tagged.not_modified() {
        return Ok(response);
    }

    let key = FileKey {
        world: world.fingerprint(),
        tile: TileKey {
            x: x as i32,
            y: y as i32,
            lod: z,
        },
        format: (layer.name(), 0),
    };
    let output = if layer == MapLayer::Biomes {
        Output::Biome
    } else {
        Output::Height
    };
    // Colouring and compressing take about 10 ns a pixel.
    let each_pixel = world.cost(&[output], Some(tile.pixel_size())) + 10.0;
    let cost = Duration::from_nanos((65536.0 * each_pixel) as u64);
    let make = move || Ok(layer.png(&world, tile)?);
    Ok(tagged.reply(
        "image/png",
        api.service.file(&call.client, key, cost, make).await?,
    ))
}

pub async fn tile_json(State(api): State<Api>, mut call: Call) -> Result<Response, Error> {
    let (file, choice) = (call.segment("layer"), call.choice()?);
    let world = api.service.world(&call.client, &choice).await?;
    let layer = find_layer(&world, stem(&file, ".json")?)?;
    let url = format!(
        "{}/at/{}/map/{}.v{RENDERER_VERSION}/{{z}}/{{x}}/{{y}}.png{}",
        world_url(&base_url(&api, &call)?, &world),
        world.fingerprint(),
        layer.name(),
        query_of(&choice.overrides),
    );
    let zooms = 0..=MapTile::zoom_for(world.layout().spacing);
    // Never immutable: it names the renderer and the server's address.
    let caching = Caching::new(&call, false);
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

/// The URL at which the client reached this server. TileJSON's URLs must be absolute.
fn base_url(api: &Api, call: &Call) -> Result<String, Error> {
    let tls = match &api.address {
        Address::Base(url) => return Ok(url.to_string()),
        Address::AsRequested { tls } => *tls,
    };
    let header = || Authority::try_from(call.headers.get(HOST)?.as_bytes()).ok();
    let host = call.uri.authority().cloned().or_else(header);
    let host = host.ok_or_else(|| Error::invalid("host", "the header is missing or malformed"))?;
    // Each proxy may add its own to the list, and the first is the client's.
    let forwarded = call.headers.get(FORWARDED_PROTO);
    let secure = forwarded.map_or(tls, |list| list.as_bytes().starts_with(b"https"));
    Ok(format!(
        "{}://{host}",
        if secure { "https" } else { "http" }
    ))
}

/// The query string that sets a seed and params, or nothing.
fn query_of(overrides: &Overrides) -> String {
    let seed = overrides.seed.map(|seed| format!("seed={seed}"));
    let params = overrides
        .params
        .iter()
        .map(|(name, value)| format!("params.{}={value}", escaped(name)));
    let pairs = seed.into_iter().chain(params).enumerate();
    pairs
        .map(|(n, pair)| format!("{}{pair}", if n == 0 { '?' } else { '&' }))
        .collect()
}
