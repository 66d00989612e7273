//! Checks an edit against its world and the limits, and turns it into a stamp.

use std::fmt::Display;

use crate::edit::{Action, Edit, LevelMode, Operation, Outline, SampleRect, Shape, Stamp};
use crate::expr::suggest;
use crate::grid::{MAX_COORDINATE, check_coordinate};
use crate::world::World;

/// The most edits in a batch.
pub const MAX_EDITS: usize = 65_536;
/// The most points in a path.
pub const MAX_PATH_POINTS: usize = 4096;
/// The most LOD 0 samples that a radius, a half side, a width or a falloff may span.
pub const MAX_SHAPE_SAMPLES: u32 = 4096;
/// The most samples in a patch, or in the rectangle round a smoothing.
pub const MAX_PATCH_SAMPLES: usize = 1 << 19;
/// The most LOD 0 samples from one end of a path to the other, east-west or north-south.
const MAX_PATH_SPAN: u64 = 1 << 20;
/// A removed object is matched by its id and by its place, since an id can outlive a change that
/// moves the object. This is how near, in metres.
const SAME_PLACE: f64 = 1e-3;

/// Why a batch of edits, or a save's settings, were refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
#[non_exhaustive]
pub struct EditError {
    /// What is at fault, such as `edits[3].circle.radius`.
    pub field: String,
    /// What is wrong with it.
    pub problem: String,
}

impl EditError {
    pub(crate) fn new(field: impl Display, problem: impl Display) -> Self {
        Self {
            field: field.to_string(),
            problem: problem.to_string(),
        }
    }
}

pub(super) fn check_count(
    field: impl Display,
    count: usize,
    limit: usize,
) -> Result<(), EditError> {
    match count <= limit {
        true => Ok(()),
        false => Err(EditError::new(
            field,
            format_args!("{count} entries are past the limit of {limit}"),
        )),
    }
}

/// A valid edit, with the parts of its stamp.
pub(super) struct Checked {
    action: Action,
    bounds: SampleRect,
    falloff: f64,
    outline: Vec<f64>,
    data: Vec<f64>,
}

impl Checked {
    /// Checks edit number `n` of a batch. A smoothing is checked as a patch with no heights yet.
    pub fn new(world: &World, edit: &Edit, n: usize) -> Result<Self, EditError> {
        let checker = Checker { world, n };
        let falloff = checker.distance("falloff", edit.falloff)?;
        let mut outline = match (&edit.shape, &edit.operation) {
            (Some(_), Operation::RemoveObject { .. }) => {
                return Err(checker.error("shape", "`remove_object` takes none"));
            }
            (None, Operation::RemoveObject { .. } | Operation::Patch { .. }) => Vec::new(),
            (None, _) => return Err(checker.error("shape", "give a `circle`, a `box` or a `path`")),
            (Some(shape), _) => checker
                .shape(shape)
                .map(|()| Outline::numbers(Some(shape)))?,
        };
        let (mut patch, spacing) = (None, world.layout().spacing);
        let (action, data) = match &edit.operation {
            &Operation::Add { height } => {
                (Action::Add, vec![checker.number("add.height", height)?])
            }
            &Operation::Level { height, mode } => {
                let action = match mode {
                    LevelMode::Both => Action::Level,
                    LevelMode::CutOnly => Action::Cut,
                    LevelMode::FillOnly => Action::Fill,
                };
                (action, vec![checker.number("level.height", height)?])
            }
            Operation::Smooth => (Action::Patch, Vec::new()),
            Operation::Restore => (Action::Restore, Vec::new()),
            Operation::Paint { biome } => {
                let known = world.biomes().iter().map(|biome| biome.name.as_str());
                (
                    Action::Paint,
                    vec![checker.index("paint.biome", "biome", biome, known)?],
                )
            }
            Operation::ClearObjects { kinds } => {
                check_count(
                    format_args!("edits[{n}].clear_objects.kinds"),
                    kinds.len(),
                    256,
                )?;
                let known = world.objects().iter().map(|object| object.kind.as_str());
                let index = |kind: &String| {
                    checker.index("clear_objects.kinds", "kind of object", kind, known.clone())
                };
                (
                    Action::ClearObjects,
                    kinds.iter().map(index).collect::<Result<_, _>>()?,
                )
            }
            &Operation::RemoveObject { id, x, y } => {
                outline = vec![
                    checker.number("remove_object.x", x)?,
                    checker.number("remove_object.y", y)?,
                    SAME_PLACE,
                ];
                (Action::RemoveObject, Stamp::halves(id).into())
            }
            Operation::Patch {
                column,
                row,
                width,
                heights,
            } => {
                patch = Some(checker.patch([*column, *row], *width, heights)?);
                (
                    Action::Patch,
                    heights.iter().map(|&height| height.into()).collect(),
                )
            }
        };
        // Objects are inside a shape or not, so their falloff reaches nothing.
        let margin = if matches!(action, Action::ClearObjects | Action::RemoveObject) {
            0.0
        } else {
            falloff
        };
        let bounds = patch.unwrap_or_else(|| {
            SampleRect::under(Outline::read(&outline).extent(), margin, spacing)
        });
        if bounds.size().iter().any(|&samples| samples > MAX_PATH_SPAN) {
            return Err(checker.error(
                "path.points",
                format_args!("they span more than the limit of {MAX_PATH_SPAN} samples"),
            ));
        }
        Ok(Self {
            action,
            bounds,
            falloff,
            outline,
            data,
        })
    }

    /// As [`Self::new`], for an edit that has been accepted before.
    pub fn resolved(world: &World, edit: &Edit, n: usize) -> Result<Self, EditError> {
        match edit.operation {
            Operation::Smooth => Err(Checker { world, n }
                .error("smooth", "replay the patch that `apply` returned for it")),
            _ => Self::new(world, edit, n),
        }
    }

    pub fn stamp(&self, serial: u64) -> Stamp<'_> {
        let Self {
            action,
            bounds,
            falloff,
            ref outline,
            ref data,
        } = *self;
        Stamp {
            serial,
            action,
            bounds,
            falloff,
            outline,
            data,
        }
    }
}

struct Checker<'a> {
    world: &'a World,
    /// The edit's place in its batch.
    n: usize,
}

impl Checker<'_> {
    fn shape(&self, shape: &Shape) -> Result<(), EditError> {
        match *shape {
            Shape::Circle { x, y, radius } => {
                self.number("circle.x", x)?;
                self.number("circle.y", y)?;
                self.distance("circle.radius", radius)?;
            }
            Shape::Box {
                x,
                y,
                half_x,
                half_y,
                angle,
            } => {
                self.number("box.x", x)?;
                self.number("box.y", y)?;
                self.distance("box.half_x", half_x)?;
                self.distance("box.half_y", half_y)?;
                if angle.is_nan() || angle.abs() > 1e6 {
                    return Err(self.error(
                        "box.angle",
                        format_args!("{angle:?} is not a number of radians within 1e6 of 0"),
                    ));
                }
            }
            Shape::Path { ref points, width } => {
                if !(1..=MAX_PATH_POINTS).contains(&points.len()) {
                    return Err(self.error(
                        "path.points",
                        format_args!("there must be 1 to {MAX_PATH_POINTS}, not {}", points.len()),
                    ));
                }
                for (n, point) in points.iter().enumerate() {
                    for (&value, axis) in point.iter().zip(['x', 'y', 'z']) {
                        self.number(format_args!("path.points[{n}].{axis}"), value)?;
                    }
                }
                self.distance("path.width", width)?;
            }
        }
        Ok(())
    }

    fn patch(&self, low: [i64; 2], width: usize, heights: &[f32]) -> Result<SampleRect, EditError> {
        check_count(
            format_args!("edits[{}].patch.heights", self.n),
            heights.len(),
            MAX_PATCH_SAMPLES,
        )?;
        if heights.is_empty() || !heights.len().is_multiple_of(width) {
            return Err(self.error(
                "patch.heights",
                format_args!(
                    "{} of them do not make whole rows of {width}",
                    heights.len()
                ),
            ));
        }
        for (n, &height) in heights.iter().enumerate() {
            self.number(format_args!("patch.heights[{n}]"), height.into())?;
        }
        for (index, field) in low.into_iter().zip(["patch.column", "patch.row"]) {
            if (index as f64 * self.world.layout().spacing).abs() > MAX_COORDINATE {
                return Err(self.error(
                    field,
                    format_args!("{index} lies more than {MAX_COORDINATE:e} m from the origin"),
                ));
            }
        }
        Ok(SampleRect {
            low,
            high: [
                low[0] + width as i64 - 1,
                low[1] + (heights.len() / width) as i64 - 1,
            ],
        })
    }

    /// A coordinate or a height.
    fn number(&self, field: impl Display, value: f64) -> Result<f64, EditError> {
        check_coordinate(value).map_err(|problem| self.error(field, problem))
    }

    fn distance(&self, field: &str, metres: f64) -> Result<f64, EditError> {
        let limit = f64::from(MAX_SHAPE_SAMPLES) * self.world.layout().spacing;
        match (0.0..=limit).contains(&metres) {
            true => Ok(metres),
            false => Err(self.error(
                field,
                format_args!("{metres:?} is not from 0 to the limit of {limit} m"),
            )),
        }
    }

    fn index<'a>(
        &self,
        field: &str,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<f64, EditError> {
        let index = known
            .clone()
            .position(|known| known == name)
            .ok_or_else(|| {
                let name: String = name.chars().take(128).collect();
                let help = suggest(&name, known).map_or(String::new(), |help| format!("; {help}"));
                self.error(
                    field,
                    format_args!("the world has no {what} named {name:?}{help}"),
                )
            });
        Ok(index? as f64)
    }

    fn error(&self, field: impl Display, problem: impl Display) -> EditError {
        EditError::new(format_args!("edits[{}].{field}", self.n), problem)
    }
}
