//! Follows a walking player, and works out the ground under them with no network call.
//!
//! Start `terrain serve`, then `cargo run --example follow [ADDRESS [WORLD]]`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use terrain::grid::{Layout, Surface};
use terrain::proto::follow_viewers_response::Event;
use terrain::proto::terrain_service_client::TerrainServiceClient;
use terrain::proto::{self, HeightEncoding, Viewer, WorldRef};
use terrain::tile::packed;
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;

/// The tiles that the server has told us to hold, by x, y and LOD.
struct Ground {
    layout: Layout,
    tiles: HashMap<(i64, i64, u32), Vec<f32>>,
}

impl Ground {
    fn new(world: &proto::World) -> Self {
        let layout = Layout {
            tile_cells: world.tile_cells,
            spacing: world.spacing,
            surface: match world.surface() {
                proto::Surface::AntiDiagonal => Surface::AntiDiagonal,
                proto::Surface::Bilinear => Surface::Bilinear,
                _ => Surface::MainDiagonal,
            },
        };
        let tiles = HashMap::new();
        Self { layout, tiles }
    }

    fn apply(&mut self, event: Option<Event>) -> Result<()> {
        let name = |key: proto::TileKey| (key.x.into(), key.y.into(), key.lod);
        match event {
            Some(Event::Tile(tile)) => {
                let heights = packed::decode(&tile.heights)?.heights;
                self.tiles
                    .insert(name(tile.key.unwrap_or_default()), heights);
            }
            Some(Event::Unload(key)) => drop(self.tiles.remove(&name(key))),
            _ => {}
        }
        Ok(())
    }

    /// `None` until the LOD 0 tile there has arrived.
    fn height(&self, x: f64, y: f64) -> Option<f32> {
        let ((i, u), (j, v)) = (self.layout.cell(x), self.layout.cell(y));
        let (cells, size) = (i64::from(self.layout.tile_cells), self.layout.tile_size());
        let tile = self
            .tiles
            .get(&(i.div_euclid(cells), j.div_euclid(cells), 0))?;
        let first = j.rem_euclid(cells) as usize * size + i.rem_euclid(cells) as usize;
        let corners = [0, 1, size, size + 1].map(|offset| tile[first + offset]);
        Some(self.layout.surface.height(corners, u, v) as f32)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let address = args.next().unwrap_or("127.0.0.1:50051".into());
    let mut client = TerrainServiceClient::connect(format!("http://{address}")).await?;
    let choice = Some(WorldRef {
        name: args.next().unwrap_or_default(),
        ..WorldRef::default()
    });
    let request = proto::GetWorldRequest {
        world: choice.clone(),
    };
    let world = client
        .get_world(request)
        .await?
        .into_inner()
        .world
        .context("no world")?;

    let x: Vec<_> = (0..100)
        .map(|tick| -150.0 + 3.7 * f64::from(tick))
        .collect();
    let y: Vec<_> = (0..100).map(|tick| 40.0 - 1.3 * f64::from(tick)).collect();

    // Only the newest position matters, so a watch channel feeds the request stream.
    let (position, positions) = watch::channel(proto::FollowViewersRequest {
        world: choice.clone(),
        layers: Some(proto::Layers {
            height_encoding: HeightEncoding::Packed.into(),
            ..proto::Layers::default()
        }),
        radius: 300.0,
        detail_radius: 60.0,
        ..proto::FollowViewersRequest::default()
    });
    let mut replies = client
        .follow_viewers(WatchStream::new(positions))
        .await?
        .into_inner();
    let (mut ground, mut walked) = (Ground::new(&world), Vec::new());
    for (&x, &y) in x.iter().zip(&y) {
        position.send_modify(|request| request.viewers = vec![Viewer { x, y }]);
        // A game would apply replies on a task of their own, and never wait here.
        walked.push(loop {
            if let Some(height) = ground.height(x, y) {
                break height;
            }
            ground.apply(replies.message().await?.context("the stream ended")?.event)?;
        });
    }

    let request = proto::SampleHeightsRequest {
        world: choice,
        x,
        y,
        ..proto::SampleHeightsRequest::default()
    };
    let truth = client.sample_heights(request).await?.into_inner().heights;
    let errors = walked
        .iter()
        .zip(&truth)
        .map(|(ours, theirs)| (ours - theirs).abs());
    let worst = f64::from(errors.fold(0.0, f32::max));
    println!(
        "{} ticks on {}: at most {worst:.4} m from SampleHeights",
        walked.len(),
        world.name
    );
    // Half a step, and the rounding of two f32s.
    ensure!(
        worst <= world.height_step / 2.0 + 1e-3,
        "that is more than half a step"
    );
    Ok(())
}
