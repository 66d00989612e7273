//! Every value at the point under the cursor.

use serde::Deserialize;
use serde_json::{Value, json};

use super::session::Settings;
use super::{Problems, Session};
use crate::export::output_named;
use crate::grid::check_coordinate;
use crate::world::{Output, Sampler, World};

#[derive(Deserialize)]
pub struct Request {
    settings: Settings,
    position: [f64; 2],
}

/// A value that is not finite is null.
pub fn read(session: &Session, request: &Request) -> Result<Value, Problems> {
    let at = request.position;
    for coordinate in at {
        check_coordinate(coordinate).map_err(Problems::plain)?;
    }
    let (world, expression) = session.compile(&request.settings)?;
    let names = world.fields();
    let outputs: Vec<_> = names
        .iter()
        .map(|name| output_named(&world, name))
        .collect();
    let fields: Vec<_> = names
        .into_iter()
        .zip(read_each(&world, &outputs, at))
        .collect();
    let biome = read_each(&world, &[Output::Biome], at)[0];
    Ok(json!({
        "fields": fields,
        "biome": biome.map(|index| index as usize),
        "expression": expression.and_then(|sampler| Some(sample(&sampler, 1, at)?[0])),
    }))
}

/// Reads the outputs together. One that fails spoils that, so they are then read in halves.
fn read_each(world: &World, outputs: &[Output], at: [f64; 2]) -> Vec<Option<f32>> {
    let sampler = world.sampler(outputs).ok();
    match sampler.and_then(|sampler| sample(&sampler, outputs.len(), at)) {
        Some(values) => values.into_iter().map(Some).collect(),
        None if outputs.len() == 1 => vec![None],
        None => {
            let (first, second) = outputs.split_at(outputs.len() / 2);
            [read_each(world, first, at), read_each(world, second, at)].concat()
        }
    }
}

fn sample(sampler: &Sampler, outputs: usize, [x, y]: [f64; 2]) -> Option<Vec<f32>> {
    let mut values = vec![0.0; outputs];
    let mut slices: Vec<_> = values.chunks_mut(1).collect();
    sampler.points(&[x], &[y], &mut slices).ok()?;
    Some(values)
}
