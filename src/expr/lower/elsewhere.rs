//! Lowers the functions that look at other places or at a world's data.

use std::sync::Arc;

use super::call::LENGTHS;
use super::value::REACH;
use super::{Call, ImageRequest, Lowering, Value};
use crate::expr::diagnostic::{Diagnostic, suggest};
use crate::expr::graph::Id;
use crate::expr::program::Program;
use crate::expr::routine::{Candidates, Coarse, Routine, Spots};
use crate::kernel::places::Segment;
use crate::kernel::pointwise::Pointwise;
use crate::kernel::raster::{Edge, Filter, Raster};

/// Each level multiplies the worst case by the number of candidates.
const MAX_SPOTS_DEPTH: u32 = 2;

const FILTERS: &[(&str, Filter)] = &[
    ("cubic", Filter::Cubic),
    ("smooth", Filter::Smooth),
    ("linear", Filter::Linear),
    ("nearest", Filter::Nearest),
];
const EDGES: &[(&str, Edge)] = &[("clamp", Edge::Clamp), ("repeat", Edge::Repeat)];

pub fn at(call: &mut Call) -> Lowering<Value> {
    let (x, y) = (call.number("x2"), call.number("y2"));
    call.number_at("e", [x?, y?])
}

pub fn slope(call: &mut Call) -> Lowering<Value> {
    let step = call.constant("step", LENGTHS)?;
    let mut rise = |axis: usize| {
        let mut side = |by: f64| {
            let mut position = call.here();
            position[axis] = position[axis].add(Value::constant(by), call.graph());
            call.number_at("e", position)
        };
        let (ahead, behind) = (side(step)?, side(-step)?);
        Ok(ahead.subtract(behind, call.graph()))
    };
    let rises = [rise(0)?, rise(1)?];
    let rise = Value::apply(Pointwise::Hypot, &rises, call.graph());
    Ok(rise.divide(Value::constant(2.0 * step), call.graph()))
}

/// Lowers arguments that a routine at `position` evaluates at places of its own choosing.
fn inner_outputs(call: &mut Call, names: &[&str], position: [Value; 2]) -> Lowering<Vec<Id>> {
    // Nearby positions, as in `slope`, share one reach and so one inner program.
    let own = Value::position(position.map(|axis| (axis.reach / REACH).round().max(1.0) * REACH));
    let outputs: Vec<_> = names
        .iter()
        .map(|name| Ok(call.number_at(name, own)?.to_f32(call.graph())))
        .collect();
    outputs.into_iter().collect()
}

fn inner_program(call: &mut Call, outputs: &[Id]) -> Program {
    let program = Program::new(call.graph(), outputs);
    call.lowerer.steps += program.memory() / 32;
    program
}

pub fn coarse(call: &mut Call) -> Lowering<Value> {
    let position = call.here();
    let (outputs, step) = (
        inner_outputs(call, &["e"], position),
        call.constant("step", LENGTHS),
    );
    let (outputs, step) = (outputs?, step?);
    let routine = call.routine((&outputs, step), |call| {
        let bounds = call.graph()[outputs[0]].bounds.padded(2e-6).rounded();
        let inner = inner_program(call, &outputs);
        Ok(Routine::Coarse(Coarse::new(inner, step, bounds)))
    })?;
    Ok(call.sample(routine, position))
}

pub fn spots(call: &mut Call) -> Lowering<Value> {
    let (position, region_size) = (call.position()?, call.constant("region_size", LENGTHS)?);
    let layers = call.whole("layers", 1..=64)?;
    let candidates = Candidates {
        region_size,
        spacing: call.constant("spacing", *LENGTHS.start()..=region_size)?,
        seed: call.seed()?,
        layer: call.whole("layer", 0..=layers - 1)? as usize,
        layers: layers as usize,
    };
    let outputs = inner_outputs(
        call,
        &["density", "quantity", "radius", "favorability"],
        position,
    )?;
    let routine = call.routine((&candidates, &outputs), |call| {
        let inner = inner_program(call, &outputs);
        if inner.spots_depth >= MAX_SPOTS_DEPTH {
            let message = format!("`spots` can depend on `spots` only {MAX_SPOTS_DEPTH} deep");
            return Err(call
                .lowerer
                .fail(Diagnostic::new(call.span, message), call.scope));
        }
        let [quantity, radius] = [1, 2].map(|n| call.graph()[outputs[n]].bounds);
        Ok(Routine::Spots(Spots::new(
            candidates.clone(),
            inner,
            quantity,
            radius,
        )))
    })?;
    Ok(call.sample(routine, position))
}

/// The distance to the nearest of some points, or if `joined` to the path through them.
pub fn distance(call: &mut Call, joined: bool) -> Lowering<Value> {
    let (position, pairs) = (call.position(), call.pairs("points", 1)?);
    let mut points = Vec::new();
    for pair in pairs {
        let [x, y] = pair
            .map(|(value, span)| call.in_range(value, span, "a point's coordinate", -1e12..=1e12));
        points.push([x?, y?]);
    }
    let routine = call.routine(&points, |_| {
        let span = if joined { points.len().min(2) } else { 1 };
        let segments = points
            .windows(span)
            .map(|ends| Segment::new(ends[0], ends[span - 1]));
        Ok(Routine::Distance(segments.collect()))
    })?;
    Ok(call.sample(routine, position?))
}

pub fn template(call: &mut Call) -> Lowering<Value> {
    let (position, (name, _)) = (call.position(), call.text("name")?);
    let routine = call.routine(&name, |call| {
        raster(call, "name", call.lowerer.inputs.data.template(&name))
    })?;
    Ok(call.sample(routine, position?))
}

pub fn image(call: &mut Call) -> Lowering<Value> {
    let (position, (path, written)) = (call.position(), call.text("path")?);
    let edge = match call.is_text("edge")? {
        true => call.choice("edge", EDGES)?,
        false => Edge::Fill(call.constant("edge", -1e9..=1e9)? as f32),
    };
    let channels = ImageRequest::CHANNELS.map(|name| (name, name));
    let request = ImageRequest {
        definition: written.definition as usize,
        path: &path,
        spacing: call.constant("spacing", LENGTHS)?,
        filter: call.choice("filter", FILTERS)?,
        channel: call.choice("channel", &channels)?,
        edge,
    };
    let routine = call.routine(&request, |call| {
        raster(call, "path", call.lowerer.inputs.data.image(&request))
    })?;
    Ok(call.sample(routine, position?))
}

fn raster(
    call: &mut Call,
    argument: &str,
    found: Result<Arc<Raster>, (String, Option<String>)>,
) -> Lowering<Routine> {
    found
        .map(Routine::Raster)
        .map_err(|(message, help)| call.fail(argument, message, help))
}

pub fn in_biome(call: &mut Call) -> Lowering<Value> {
    let ((name, _), names) = (call.text("name")?, &call.lowerer.module.biome_names);
    let Some(index) = names.iter().position(|known| **known == *name) else {
        let help = suggest(&name, names.iter().map(String::as_str));
        return Err(call.fail(
            "name",
            format!("unknown biome '{}'", name.escape_debug()),
            help,
        ));
    };
    let args = [
        Value::narrow(call.lowerer.biome(call.scope)?),
        Value::constant(index as f64),
    ];
    Ok(Value::apply(Pointwise::Equal, &args, call.graph()))
}
