//! Edits to and from their messages.

use super::edit::{Operation as Op, Shape as Form};
use crate::edit::{Edit, LevelMode, Operation, Shape};
use crate::proto::{self, Vector3};
use crate::save::EditError;

impl From<Edit> for proto::Edit {
    fn from(edit: Edit) -> Self {
        let shape = edit.shape.map(|shape| match shape {
            Shape::Circle { x, y, radius } => Form::Circle(proto::Circle { x, y, radius }),
            Shape::Box {
                x,
                y,
                half_x,
                half_y,
                angle,
            } => Form::Box(proto::Rectangle {
                x,
                y,
                half_x,
                half_y,
                angle,
            }),
            Shape::Path { points, width } => {
                let points = points.into_iter().map(Into::into).collect();
                Form::Path(proto::Path { points, width })
            }
        });
        let operation = match edit.operation {
            Operation::Add { height } => Op::Add(proto::Add { height }),
            Operation::Level { height, mode } => {
                let mode = match mode {
                    LevelMode::Both => proto::LevelMode::Unspecified,
                    LevelMode::CutOnly => proto::LevelMode::CutOnly,
                    LevelMode::FillOnly => proto::LevelMode::FillOnly,
                } as i32;
                Op::Level(proto::Level { height, mode })
            }
            Operation::Smooth => Op::Smooth(proto::Smooth {}),
            Operation::Restore => Op::Restore(proto::Restore {}),
            Operation::Paint { biome } => Op::Paint(proto::Paint { biome }),
            Operation::ClearObjects { kinds } => Op::ClearObjects(proto::ClearObjects { kinds }),
            Operation::RemoveObject { id, x, y } => {
                Op::RemoveObject(proto::RemoveObject { id, x, y })
            }
            Operation::Patch {
                column,
                row,
                width,
                heights,
            } => {
                let width = width.try_into().unwrap_or(u32::MAX);
                Op::Patch(proto::Patch {
                    column,
                    row,
                    width,
                    heights,
                })
            }
        };
        Self {
            shape,
            falloff: edit.falloff,
            operation: Some(operation),
        }
    }
}

/// Its numbers are checked when it is applied.
impl TryFrom<proto::Edit> for Edit {
    type Error = EditError;

    fn try_from(edit: proto::Edit) -> Result<Self, EditError> {
        let shape = edit.shape.map(|shape| match shape {
            Form::Circle(proto::Circle { x, y, radius }) => Shape::Circle { x, y, radius },
            Form::Box(proto::Rectangle {
                x,
                y,
                half_x,
                half_y,
                angle,
            }) => Shape::Box {
                x,
                y,
                half_x,
                half_y,
                angle,
            },
            Form::Path(proto::Path { points, width }) => {
                let points = points
                    .into_iter()
                    .map(|Vector3 { x, y, z }| [x, y, z])
                    .collect();
                Shape::Path { points, width }
            }
        });
        let missing = || EditError::new("operation", "the edit has none that this release knows");
        let operation = match edit.operation.ok_or_else(missing)? {
            Op::Add(proto::Add { height }) => Operation::Add { height },
            Op::Level(proto::Level { height, mode }) => {
                let mode = match mode
                    .try_into()
                    .map_err(|error| EditError::new("level.mode", error))?
                {
                    proto::LevelMode::Unspecified => LevelMode::Both,
                    proto::LevelMode::CutOnly => LevelMode::CutOnly,
                    proto::LevelMode::FillOnly => LevelMode::FillOnly,
                };
                Operation::Level { height, mode }
            }
            Op::Smooth(_) => Operation::Smooth,
            Op::Restore(_) => Operation::Restore,
            Op::Paint(proto::Paint { biome }) => Operation::Paint { biome },
            Op::ClearObjects(proto::ClearObjects { kinds }) => Operation::ClearObjects { kinds },
            Op::RemoveObject(proto::RemoveObject { id, x, y }) => {
                Operation::RemoveObject { id, x, y }
            }
            Op::Patch(proto::Patch {
                column,
                row,
                width,
                heights,
            }) => Operation::Patch {
                column,
                row,
                width: width as usize,
                heights,
            },
        };
        Ok(Self {
            operation,
            shape,
            falloff: edit.falloff,
        })
    }
}
