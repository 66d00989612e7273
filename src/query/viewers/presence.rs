//! Viewers to the square patches of ground that they occupy.
//!
//! A patch stays occupied until no viewer is in it or in the eight around it. So a viewer who paces
//! over less than a patch's side changes nothing after the first lap, and viewers need no identity.

use std::collections::HashSet;

/// A patch's column and row.
pub type Patch = [i64; 2];

#[derive(Default)]
pub struct Presence {
    /// The patches with a viewer in them, sorted.
    current: Vec<Patch>,
    occupied: HashSet<Patch>,
}

pub struct Change {
    pub entered: Vec<Patch>,
    pub left: Vec<Patch>,
    current: Vec<Patch>,
}

impl Presence {
    /// What new positions would change. With `afresh`, every old patch is left.
    pub fn plan(&self, viewers: &[[f64; 2]], side: f64, afresh: bool) -> Change {
        let patch = |viewer: &[f64; 2]| viewer.map(|at| (at / side).floor() as i64);
        let mut current: Vec<_> = viewers.iter().map(patch).collect();
        current.sort_unstable();
        current.dedup();
        let (entered, left) = if afresh {
            (current.clone(), self.occupied.iter().copied().collect())
        } else {
            let arrived = difference(&current, &self.current);
            let entered = arrived.filter(|patch| !self.occupied.contains(patch));
            (entered.collect(), self.abandoned(&current))
        };
        Change {
            entered,
            left,
            current,
        }
    }

    /// Only a patch at or beside one that has just emptied can have lost its last viewer.
    fn abandoned(&self, current: &[Patch]) -> Vec<Patch> {
        let emptied = difference(&self.current, current);
        let mut patches: Vec<_> = emptied
            .flat_map(around)
            .filter(|patch| self.occupied.contains(patch))
            .filter(|&patch| around(patch).all(|near| current.binary_search(&near).is_err()))
            .collect();
        patches.sort_unstable();
        patches.dedup();
        patches
    }

    pub fn commit(&mut self, change: Change) {
        for patch in &change.left {
            self.occupied.remove(patch);
        }
        self.occupied.extend(change.entered);
        self.current = change.current;
    }

    pub fn memory(&self) -> usize {
        (self.current.capacity() + self.occupied.capacity()) * size_of::<Patch>()
    }
}

fn around([x, y]: Patch) -> impl Iterator<Item = Patch> {
    (0..9).map(move |n| [x + n / 3 - 1, y + n % 3 - 1])
}

/// The members of one sorted list that another lacks.
fn difference(list: &[Patch], other: &[Patch]) -> impl Iterator<Item = Patch> {
    let mut other = other.iter().peekable();
    list.iter().copied().filter(move |patch| {
        while other.next_if(|&next| next < patch).is_some() {}
        other.peek() != Some(&patch)
    })
}
