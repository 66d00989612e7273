//! Stamps by place: a quadtree of tiles, in which each LOD 0 tile lists those that touch it.
//!
//! A clone shares every node, and adding a stamp copies only the nodes on its way. So an old
//! revision stays readable for as long as somebody holds it, with no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::stamp::Channel;
use super::{Journal, SampleRect, Stamp};
use crate::grid::{Layout, MAX_LOD, TileKey};
use crate::interrupt;

/// A LOD 0 tile knows which of this many blocks a side its stamps touch.
const BLOCKS: i64 = 16;
/// Roughly what replaying takes for each stamp in a LOD 0 tile's list, and for each sample that is measured.
const STAMP_NANOS: u64 = 30;
const SAMPLE_NANOS: u64 = 4;

/// A tile's key, with room for the tiles that a 32-bit key cannot name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Square {
    pub at: [i64; 2],
    pub lod: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Index {
    layout: Layout,
    /// The tiles of the coarsest level.
    roots: BTreeMap<[i64; 2], Option<Arc<Node>>>,
    pub journal: Arc<Journal>,
}

/// A tile that some stamp touches, or whose apron one does.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// That of the last such stamp.
    pub revision: u64,
    pub tally: Tally,
    children: [Option<Arc<Node>>; 4],
    /// At LOD 0.
    list: Option<Box<List>>,
}

/// A tile's stamps up to some point.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    /// That of the last.
    pub serial: u64,
    /// At LOD 0: how many there are, counting each segment of a path.
    pub pieces: u64,
    /// Roughly what replaying them takes.
    pub nanos: u64,
}

#[derive(Clone, Debug, Default)]
struct List {
    newest: Vec<f64>,
    /// The run before those, which starts by saying where the one before it is.
    older: Run,
    /// A bit for each block of cells that a stamp may have changed.
    touched: [u16; BLOCKS as usize],
}

/// Where the journal has some stamps, how many numbers they are, and their last serial.
type Run = [u64; 3];

/// What some stamps have added to an index.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub tiles: u64,
    /// Each sample counts once for each segment of a path that is measured from it.
    pub samples: u64,
    /// What is stored.
    pub bytes: u64,
}

/// The work has passed its limit.
pub(crate) struct TooMuch;

impl Index {
    pub fn new(layout: Layout, journal: Journal) -> Self {
        Self {
            layout,
            roots: BTreeMap::new(),
            journal: Arc::new(journal),
        }
    }

    /// Adds a stamp, and takes its work from what is `left`. After an error, the index is of no use.
    pub fn insert(&mut self, stamp: &Stamp, revision: u64, left: &mut Work) -> Result<(), TooMuch> {
        let reach = stamp.bounds.grown((1 << MAX_LOD) + 1);
        let [first, last] =
            [reach.low, reach.high].map(|corner| self.square_at(corner, MAX_LOD).at);
        let mut roots = std::mem::take(&mut self.roots);
        for at in (first[1]..=last[1]).flat_map(|y| (first[0]..=last[0]).map(move |x| [x, y])) {
            let square = Square { at, lod: MAX_LOD };
            if stamp.bounds.overlap(self.with_apron(square)).is_some() {
                self.descend(roots.entry(at).or_default(), square, stamp, revision, left)?;
            }
        }
        self.roots = roots;
        Ok(())
    }

    /// Adds a stamp to a tile that its bounds touch, and to those beneath.
    fn descend(
        &self,
        node: &mut Option<Arc<Node>>,
        square: Square,
        stamp: &Stamp,
        revision: u64,
        left: &mut Work,
    ) -> Result<(), TooMuch> {
        let (near, part);
        let stamp = if stamp.is_path() {
            // A long path passes most of its bounds by.
            let Some(outline) = stamp.path_near(self.with_apron(square), self.layout.spacing)
            else {
                return Ok(());
            };
            near = outline;
            part = Stamp {
                outline: &near,
                ..*stamp
            };
            &part
        } else {
            stamp
        };
        let (node, before) = (Arc::make_mut(node.get_or_insert_default()), *left);
        if square.lod == 0 {
            *left = left.less(self.append(node, square, stamp)).ok_or(TooMuch)?;
        } else {
            let lod = square.lod - 1;
            let (side, apron, SampleRect { low, high }) = (self.side(lod), 1 << lod, stamp.bounds);
            let touches = |axis: usize, half: usize| {
                let first = (2 * square.at[axis] + half as i64) * side;
                high[axis] >= first - apron && low[axis] <= first + side + apron
            };
            for y in (0..2).filter(|&y| touches(1, y)) {
                for x in (0..2).filter(|&x| touches(0, x)) {
                    let at = [2 * square.at[0] + x as i64, 2 * square.at[1] + y as i64];
                    self.descend(
                        &mut node.children[2 * y + x],
                        Square { at, lod },
                        stamp,
                        revision,
                        left,
                    )?;
                }
            }
        }
        let (tiles, samples) = (before.tiles - left.tiles, before.samples - left.samples);
        node.tally.nanos += tiles * STAMP_NANOS + ((samples * SAMPLE_NANOS) >> (2 * square.lod));
        (node.revision, node.tally.serial) = (revision, stamp.serial);
        Ok(())
    }

    /// Adds a stamp to a LOD 0 tile's list.
    fn append(&self, node: &mut Node, square: Square, stamp: &Stamp) -> Work {
        let list = node.list.get_or_insert_default();
        let start = list.newest.len();
        stamp.write_within(
            self.with_apron(square),
            self.layout.spacing,
            &mut list.newest,
        );
        let part = Stamp::read(&mut &list.newest[start..]).expect("it has just been written");
        // A cell changes with any of its corners.
        let cells = part.bounds.grown(1);
        let [first, last] = [cells.low, cells.high].map(|corner| self.block_at(square, corner));
        for row in &mut list.touched[first[1]..=last[1]] {
            *row |= ((2_u32 << last[0]) - (1 << first[0])) as u16;
        }
        node.tally.pieces += part.pieces();
        let work = Work {
            tiles: 1,
            samples: part.bounds.size().iter().product::<u64>() * part.pieces(),
            bytes: size_of_val(&list.newest[start..]) as u64,
        };
        // A busy tile keeps more at hand, so that its runs are fewer.
        if list.newest.len() as u64 >= (96 + node.tally.pieces / 4).min(2048) {
            let newest = std::mem::take(&mut list.newest);
            let start = self
                .journal
                .append([&list.older.map(f64::from_bits), &newest]);
            list.older = [start, newest.len() as u64, stamp.serial];
        }
        work
    }

    pub(super) fn node(&self, square: Square) -> Option<&Node> {
        let above = |lod: u32| square.at.map(|index| index >> (lod - square.lod));
        let root = self.roots.get(&above(MAX_LOD))?.as_ref()?;
        (square.lod..MAX_LOD).rev().try_fold(&**root, |node, lod| {
            let [x, y] = above(lod).map(|index| index as usize & 1);
            node.children[2 * y + x].as_deref()
        })
    }

    /// Visits the LOD 0 tiles with stamps after a serial, if their cells and all above them pass a test.
    pub(super) fn each_tile(
        &self,
        after: u64,
        test: impl Fn(SampleRect) -> bool,
        mut visit: impl FnMut(Square, &Node),
    ) {
        let roots = self
            .roots
            .iter()
            .filter_map(|(&at, node)| Some((Square { at, lod: MAX_LOD }, node.as_deref()?)));
        let mut pending: Vec<_> = roots.collect();
        while let Some((square, node)) = pending.pop() {
            if node.tally.serial <= after || !test(self.cells(square)) {
                continue;
            }
            if square.lod == 0 {
                visit(square, node);
            } else {
                let children = square.children().into_iter().zip(&node.children);
                pending.extend(
                    children.filter_map(|(square, child)| Some((square, child.as_deref()?))),
                );
            }
        }
    }

    /// Visits a LOD 0 tile's stamps of a channel after a serial, in order, until the thread is interrupted.
    pub(super) fn each_stamp(
        &self,
        node: &Node,
        after: u64,
        channel: Channel,
        mut visit: impl FnMut(&Stamp),
    ) {
        let Some(list) = node.list.as_ref().filter(|_| node.tally.serial > after) else {
            return;
        };
        let mut visit_all = |mut numbers: &[f64]| {
            let stamps = std::iter::from_fn(|| Stamp::read(&mut numbers));
            let stamps = stamps.filter(|stamp| stamp.serial > after && stamp.changes(channel));
            stamps
                .take_while(|_| !interrupt::is_requested())
                .for_each(|stamp| visit(&stamp));
        };
        let is_needed = |run: &Run| run[2] > after && !interrupt::is_requested();
        let before = |&[start, ..]: &Run| {
            let mut header = [0.0; 3];
            self.journal.read(start, &mut header);
            Some(header.map(f64::to_bits)).filter(is_needed)
        };
        let runs: Vec<_> =
            std::iter::successors(Some(list.older).filter(is_needed), before).collect();
        let mut numbers = Vec::new();
        for [start, len, _] in runs.into_iter().rev().take_while(is_needed) {
            numbers.resize(len as usize, 0.0);
            self.journal.read(start + 3, &mut numbers);
            visit_all(&numbers);
        }
        visit_all(&list.newest);
    }

    /// Those of some samples that a stamp may have changed, or the cells north-east of which it may have:
    /// each one's LOD 0 tile and its number, in the order of the tiles.
    pub(super) fn maybe_changed(
        &self,
        samples: impl Iterator<Item = [i64; 2]>,
    ) -> Vec<(Square, usize)> {
        let (mut last, mut found) = (None::<(Square, Option<&List>)>, Vec::new());
        for (n, at) in samples.enumerate() {
            last.take_if(|&mut (square, _)| !self.cells(square).contains(at));
            let tile = last.get_or_insert_with(|| {
                let square = self.square_at(at, 0);
                (
                    square,
                    self.node(square).and_then(|node| node.list.as_deref()),
                )
            });
            if let (square, Some(list)) = *tile
                && let [column, row] = self.block_at(square, at)
                && list.touched[row] >> column & 1 == 1
            {
                found.push((square, n));
            }
        }
        found.sort_unstable();
        found
    }

    /// The tile whose cells hold a sample.
    pub(super) fn square_at(&self, sample: [i64; 2], lod: u32) -> Square {
        Square {
            at: sample.map(|index| index.div_euclid(self.side(lod))),
            lod,
        }
    }

    /// The south-west corners of a tile's LOD 0 cells. No two tiles of a level share one.
    #[inline]
    pub(super) fn cells(&self, square: Square) -> SampleRect {
        let side = self.side(square.lod);
        let low = square.at.map(|index| index * side);
        SampleRect {
            low,
            high: low.map(|first| first + side - 1),
        }
    }

    /// All that lies under a tile, and out to the samples that its normals read.
    #[inline]
    fn with_apron(&self, square: Square) -> SampleRect {
        let SampleRect { low, high } = self.cells(square);
        SampleRect {
            low,
            high: high.map(|last| last + 1),
        }
        .grown(1 << square.lod)
    }

    #[inline]
    fn side(&self, lod: u32) -> i64 {
        i64::from(self.layout.tile_cells) << lod
    }

    fn block_at(&self, square: Square, sample: [i64; 2]) -> [usize; 2] {
        let (first, side) = (self.cells(square).low, self.side(0));
        [0, 1]
            .map(|axis| ((sample[axis] - first[axis]).clamp(0, side - 1) * BLOCKS / side) as usize)
    }
}

impl Tally {
    /// Those after an earlier tally of the same tile.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            pieces: self.pieces - earlier.pieces,
            nanos: self.nanos - earlier.nanos,
            ..self
        }
    }
}

impl Work {
    fn less(self, done: Self) -> Option<Self> {
        Some(Self {
            tiles: self.tiles.checked_sub(done.tiles)?,
            samples: self.samples.checked_sub(done.samples)?,
            bytes: self.bytes.checked_sub(done.bytes)?,
        })
    }
}

impl From<TileKey> for Square {
    fn from(TileKey { x, y, lod }: TileKey) -> Self {
        Self {
            at: [x.into(), y.into()],
            lod,
        }
    }
}

impl Square {
    #[inline]
    fn children(self) -> [Self; 4] {
        let ([x, y], lod) = (self.at.map(|index| 2 * index), self.lod - 1);
        [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]].map(|at| Self { at, lod })
    }
}
