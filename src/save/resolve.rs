//! Turns the edits that read the ground into ones that do not, once, when they are accepted.

use super::check::{Checked, EditError, MAX_PATCH_SAMPLES};
use crate::edit::{Edit, Operation, Outline, Snapshot, Stamp};
use crate::grid::Grid;
use crate::tile::locate_object;

/// A smoothing takes the mean of the samples within this many, each way.
const SMOOTHING_RADIUS: usize = 2;
/// How many metres a client may be out about where an object stands.
const OBJECT_TOLERANCE: f64 = 1.0;

/// What to keep in place of edit number `n`, unless it is kept as it is.
pub(super) fn resolve(
    ground: Snapshot,
    edit: &Edit,
    checked: &Checked,
    n: usize,
) -> Result<Option<Edit>, EditError> {
    let (field, operation) = match edit.operation {
        Operation::Smooth => ("smooth", smooth(ground, &checked.stamp(0))),
        Operation::RemoveObject { id, x, y } => ("remove_object", find_object(ground, id, [x, y])),
        _ => return Ok(None),
    };
    let operation =
        operation.map_err(|problem| EditError::new(format_args!("edits[{n}].{field}"), problem))?;
    Ok(Some(Edit {
        operation,
        shape: edit.shape.clone(),
        falloff: edit.falloff,
    }))
}

fn smooth(ground: Snapshot, stamp: &Stamp) -> Result<Operation, String> {
    let [width, height] = stamp.bounds.size().map(|samples| samples as usize);
    if width * height > MAX_PATCH_SAMPLES {
        return Err(format!(
            "it spans {width} x {height} samples, past the limit of {MAX_PATCH_SAMPLES}; smooth it in parts"
        ));
    }
    let (side, [x0, y0]) = (
        2 * SMOOTHING_RADIUS + 1,
        stamp.bounds.grown(SMOOTHING_RADIUS as i64).low,
    );
    let grid = Grid {
        x0,
        y0,
        stride: 1,
        spacing: ground.layout().spacing,
        width: width + side - 1,
        height: height + side - 1,
    };
    let mut old = vec![0.0; grid.samples()];
    (ground.height().grid(&grid, &mut [&mut old])).map_err(|error| error.to_string())?;
    let outline = Outline::read(stamp.outline);
    let smoothed = |(i, j): (usize, usize)| {
        let (column, row) = (i + SMOOTHING_RADIUS, j + SMOOTHING_RADIUS);
        let around = (j..j + side).flat_map(|row| &old[row * grid.width + i..][..side]);
        let mean = around.fold(0.0, |sum, &height| sum + f64::from(height)) / (side * side) as f64;
        let (weight, _) = stamp.weight(outline, [grid.x(column), grid.y(row)]);
        Stamp::blend(old[row * grid.width + column].into(), mean, weight) as f32
    };
    let heights = (0..height)
        .flat_map(|j| (0..width).map(move |i| (i, j)))
        .map(smoothed)
        .collect();
    let [column, row] = stamp.bounds.low;
    Ok(Operation::Patch {
        column,
        row,
        width,
        heights,
    })
}

/// Looks in the unedited world, so removing an object twice is no error.
fn find_object(ground: Snapshot, id: u64, position: [f64; 2]) -> Result<Operation, String> {
    let near = position.map(|at| at - OBJECT_TOLERANCE..at + OBJECT_TOLERANCE);
    let found = locate_object(ground.world(), id, near).map_err(|error| error.to_string())?;
    let [x, y] = position;
    let [x, y] =
        found.ok_or_else(|| format!("the world has no object with the id {id} near ({x}, {y})"))?;
    Ok(Operation::RemoveObject { id, x, y })
}
