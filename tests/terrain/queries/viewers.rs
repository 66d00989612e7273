//! The viewer planner, through a simulated client that checks every step.

use std::collections::BTreeSet;

use terrain::grid::{Layout, Surface, TileKey};
use terrain::query::{MAX_VIEWERS, Step, View, Viewers};

use super::areas::distance;
use super::{between, refused};

const LAYOUT: Layout = Layout {
    tile_cells: 32,
    spacing: 1.0,
    surface: Surface::MainDiagonal,
};

struct Client {
    planner: Viewers,
    loaded: BTreeSet<TileKey>,
    viewers: Vec<[f64; 2]>,
    radius: f64,
    detail_radius: f64,
    sequence: u64,
}

impl Client {
    fn new(radius: f64, detail_radius: f64) -> Self {
        Self {
            planner: Viewers::new(LAYOUT),
            loaded: BTreeSet::new(),
            viewers: Vec::new(),
            radius,
            detail_radius,
            sequence: 0,
        }
    }

    fn send(&mut self, viewers: &[[f64; 2]], have: &[TileKey]) -> &mut Self {
        self.viewers = viewers.to_vec();
        self.sequence += 1;
        let view = View {
            viewers,
            radius: self.radius,
            detail_radius: self.detail_radius,
            have,
            sequence: self.sequence,
        };
        self.planner.update(&view).unwrap();
        self
    }

    /// Carries out up to `limit` steps, and returns the loads and unloads.
    fn take(&mut self, limit: usize) -> Vec<Step> {
        let mut steps = Vec::new();
        while steps.len() < limit {
            match self.planner.next_step() {
                None => break,
                Some(Step::CaughtUp(sequence)) => assert_eq!(sequence, self.sequence),
                Some(step @ Step::Load(key)) => {
                    assert!(self.loaded.insert(key), "{key:?} was sent twice");
                    steps.push(step);
                }
                Some(step @ Step::Unload(key)) => {
                    assert!(self.loaded.remove(&key), "{key:?} was not loaded");
                    let needed = self
                        .probes(self.radius)
                        .filter(|&at| under(at, key.lod) == key);
                    assert!(
                        needed.into_iter().all(|at| self.lods(at).count() > 0),
                        "a hole"
                    );
                    steps.push(step);
                }
            }
        }
        steps
    }

    fn catch_up(&mut self) -> Vec<Step> {
        self.take(usize::MAX)
    }

    /// Points on spokes out to `radius` from each viewer.
    fn probes(&self, radius: f64) -> impl Iterator<Item = [f64; 2]> {
        self.viewers.iter().flat_map(move |&[x, y]| {
            (0..128).map(move |n| {
                let (sin, cos) = (f64::from(n) * 2.4).sin_cos();
                let reach = radius * f64::from(n % 8) / 7.0;
                [x + reach * cos, y + reach * sin]
            })
        })
    }

    fn lods(&self, at: [f64; 2]) -> impl Iterator<Item = u32> {
        (0..8).filter(move |&lod| self.loaded.contains(&under(at, lod)))
    }

    fn check_rings(&self) {
        assert!(
            self.probes(self.radius)
                .all(|at| self.lods(at).count() == 1)
        );
        for lod in 0..6 {
            let reach = self.radius.min(self.detail_radius * f64::from(1 << lod));
            assert!(
                self.probes(reach)
                    .all(|at| self.lods(at).all(|found| found <= lod))
            );
        }
        // Looking from the finer tile of a pair finds every coarser one that touches it.
        for key in &self.loaded {
            let side = f64::from(32 << key.lod);
            for n in 0..9 {
                let beside = |index: i32, by: i32| (f64::from(index + by) - 0.5) * side;
                let at = [beside(key.x, n % 3), beside(key.y, n / 3)];
                assert!(
                    self.lods(at).all(|lod| lod <= key.lod + 1),
                    "a cliff beside {key:?}"
                );
            }
        }
    }
}

fn under(at: [f64; 2], lod: u32) -> TileKey {
    let [x, y] = at.map(|at| (at / f64::from(32 << lod)).floor() as i32);
    TileKey { x, y, lod }
}

fn loads(steps: &[Step]) -> Vec<TileKey> {
    let load = |step: &Step| {
        if let Step::Load(key) = step {
            Some(*key)
        } else {
            None
        }
    };
    steps.iter().filter_map(load).collect()
}

#[test]
fn walkers_always_end_up_covered_by_balanced_rings_and_never_see_a_hole() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut client = Client::new(400.0, 40.0);
    let mut viewers = vec![[0.0; 2]; 3];
    for tick in 0..400 {
        let stride = if tick % 50 == 49 { 700.0 } else { 25.0 };
        for at in viewers.as_flattened_mut() {
            *at += between(&mut random, -stride, stride);
        }
        if tick % 30 == 29 {
            client.radius = between(&mut random, 20.0, 600.0);
            client.detail_radius = between(&mut random, 1.0, 100.0);
        }
        random.shuffle(&mut viewers);
        client.send(&viewers[..random.usize(2..=3)], &[]);
        if random.u8(..4) > 0 {
            client.take(random.usize(..40));
        } else {
            client.catch_up();
            client.check_rings();
        }
    }
    client.send(&[], &[]).catch_up();
    assert!(client.loaded.is_empty());
}

#[test]
fn tiles_come_nearest_to_any_viewer_first() {
    let mut random = fastrand::Rng::with_seed(9);
    let viewers = [(); 40].map(|()| [(); 2].map(|()| between(&mut random, -2000.0, 2000.0)));
    let keys = loads(&Client::new(300.0, 50.0).send(&viewers, &[]).catch_up());
    let nearest = |&key| {
        viewers
            .iter()
            .map(|&at| distance(&LAYOUT, key, at))
            .fold(1e9, f64::min)
    };
    assert!(keys.iter().map(nearest).is_sorted_by(|a, b| *a <= b + 1e-9));
    assert!(keys.iter().any(|key| key.lod == 3));
}

#[test]
fn pacing_on_a_border_causes_no_churn() {
    for border in 0..70 {
        let mut client = Client::new(200.0, 50.0);
        let mut lap = || {
            let mut visit = |by: f64| client.send(&[[f64::from(border) + by, by]], &[]).catch_up();
            [-3.9, 0.0, 3.9, 0.0].map(&mut visit).concat()
        };
        lap();
        assert_eq!(lap(), []);
    }
}

#[test]
fn after_a_teleport_only_the_new_place_is_sent() {
    let mut client = Client::new(300.0, 60.0);
    client.send(&[[0.0, 0.0]], &[]).take(5);
    let steps = client.send(&[[1e6, 0.0]], &[]).catch_up();
    let fresh = Client::new(300.0, 60.0).send(&[[1e6, 0.0]], &[]).catch_up();
    assert_eq!(loads(&steps), loads(&fresh));
    assert_eq!(steps.len(), fresh.len() + 5);
}

#[test]
fn a_crowd_costs_the_tiles_of_one_viewer() {
    let tiles = |viewers: &[_]| Client::new(300.0, 60.0).send(viewers, &[]).catch_up();
    assert_eq!(tiles(&[[5.0, 5.0]; 1000]), tiles(&[[5.0, 5.0]]));
}

#[test]
fn a_reconnect_sends_only_what_is_missing_and_drops_what_is_stale() {
    let mut first = Client::new(300.0, 60.0);
    first.send(&[[0.0, 0.0]], &[]).take(30);
    let mut fresh = Client::new(300.0, 60.0);
    fresh.send(&[[90.0, 0.0]], &[]).catch_up();

    let mut second = Client::new(300.0, 60.0);
    second.loaded = first.loaded.clone();
    let steps = second
        .send(&[[90.0, 0.0]], &Vec::from_iter(first.loaded.clone()))
        .catch_up();
    assert_eq!(second.loaded, fresh.loaded);
    assert_eq!(
        loads(&steps).len(),
        fresh.loaded.difference(&first.loaded).count()
    );
}

#[test]
fn only_the_newest_sequence_is_echoed_and_only_at_the_end() {
    let mut client = Client::new(100.0, 0.0);
    client.send(&[[0.0, 0.0]], &[]).send(&[[1.0, 0.0]], &[]);
    let steps = Vec::from_iter(std::iter::from_fn(|| client.planner.next_step()));
    assert_eq!(steps.last(), Some(&Step::CaughtUp(2)));
    assert_eq!(loads(&steps).len(), steps.len() - 1);
    assert!(loads(&steps).iter().all(|key| key.lod == 0));
}

#[test]
fn a_viewer_at_the_edge_of_the_world_gets_only_valid_tiles() {
    let keys = loads(
        &Client::new(900.0, 30.0)
            .send(&[[1e9, -1e9]], &[])
            .catch_up(),
    );
    assert!(keys.contains(&under([1e9 - 1.0, 1.0 - 1e9], 0)));
    assert!(keys.iter().all(|&key| LAYOUT.tile(key).is_ok()));
}

#[test]
fn bad_views_are_refused_by_name_and_change_nothing() {
    let mut client = Client::new(100.0, 30.0);
    client.send(&[[0.0, 0.0]], &[]).catch_up();
    let crowd = vec![[0.0; 2]; MAX_VIEWERS + 1];
    let too_coarse = [TileKey {
        x: 0,
        y: 0,
        lod: 21,
    }];
    for (viewers, radius, detail_radius, have, field) in [
        (&crowd[..], 1.0, 1.0, &[][..], "viewers"),
        (
            &[[0.0, 0.0], [0.0, f64::NAN]],
            1.0,
            1.0,
            &[],
            "viewers[1].y",
        ),
        (&crowd[..1], f64::NAN, 1.0, &[], "radius"),
        (&crowd[..1], 1e300, 0.0, &[], "radius"),
        (&crowd[..1], 1e6, 5e4, &[], "radius"),
        (&crowd[..1], 1.0, -1.0, &[], "detail_radius"),
        (&crowd[..1], 1.0, 1.0, &too_coarse, "have[0]"),
    ] {
        let view = View {
            viewers,
            radius,
            detail_radius,
            have,
            sequence: 99,
        };
        assert_eq!(refused(client.planner.update(&view)), field);
    }
    assert_eq!(client.send(&[[0.0, 0.0]], &[]).catch_up(), []);
    client.send(&[], &[]).catch_up();
    assert!(client.loaded.is_empty());
}
