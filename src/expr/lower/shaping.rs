//! Lowers the functions of plain numbers that are more than one operation.

use super::{Call, Lowering, Value};
use crate::expr::bounds::Bounds;
use crate::expr::diagnostic::Diagnostic;
use crate::expr::routine::Routine;
use crate::kernel::pointwise::{Narrow, Pointwise, Wide};
use crate::kernel::spline::Spline;

/// The most knots in a spline.
const MAX_KNOTS: usize = 4096;

pub fn whole(call: &mut Call, narrow: Pointwise, wide: Wide) -> Lowering<Value> {
    Ok(call.number("v")?.whole(narrow, wide, call.graph()))
}

pub fn circular(call: &mut Call, op: Narrow) -> Lowering<Value> {
    Ok(call.number("angle")?.circular(op, call.graph()))
}

pub fn tan(call: &mut Call) -> Lowering<Value> {
    let angle = call.number("angle")?;
    let sides = [Narrow::Sin, Narrow::Cos].map(|op| angle.circular(op, call.graph()));
    Ok(Value::apply(Pointwise::Divide, &sides, call.graph()))
}

pub fn pow(call: &mut Call) -> Lowering<Value> {
    let args = call.numbers()?;
    Ok(args[0].pow(args[1], call.graph()))
}

/// `min` or `max`, from the left.
pub fn extreme(call: &mut Call, op: Pointwise) -> Lowering<Value> {
    let args = call.numbers()?;
    Ok(args[1..].iter().fold(args[0], |best, &next| {
        Value::apply(op, &[best, next], call.graph())
    }))
}

pub fn in_range(call: &mut Call) -> Lowering<Value> {
    let (args, graph) = (call.numbers()?, call.graph());
    let sides = [
        args[0].subtract(args[1], graph),
        args[2].subtract(args[0], graph),
    ];
    Ok(Value::apply(Pointwise::Min, &sides, graph))
}

pub fn smoothstep(call: &mut Call) -> Lowering<Value> {
    let (args, graph) = (call.numbers()?, call.graph());
    let lengths = [
        args[2].subtract(args[0], graph),
        args[1].subtract(args[0], graph),
    ];
    Ok(Value::apply(Pointwise::Smoothstep, &lengths, graph))
}

pub fn remap(call: &mut Call) -> Lowering<Value> {
    let (args, graph) = (call.numbers()?, call.graph());
    let share = args[0]
        .subtract(args[1], graph)
        .divide(args[2].subtract(args[1], graph), graph);
    Ok(share
        .multiply(args[4].subtract(args[3], graph), graph)
        .add(args[3], graph))
}

pub fn smooth_max(call: &mut Call) -> Lowering<Value> {
    let (args, graph) = (call.numbers()?, call.graph());
    let mirrored = [args[0].negate(graph), args[1].negate(graph), args[2]];
    Ok(Value::apply(Pointwise::SmoothMin, &mirrored, graph).negate(graph))
}

pub fn spline(call: &mut Call) -> Lowering<Value> {
    let (v, knots) = (call.number("v"), call.pairs("knots", 2));
    let (v, knots) = (v?, knots?);
    if knots.len() > MAX_KNOTS {
        return Err(call.fail(
            "knots",
            format!("a spline has at most {MAX_KNOTS} knots"),
            None,
        ));
    }
    let mut inputs: Vec<f32> = Vec::new();
    for &[(input, span), _] in &knots {
        let input = call.in_range(input, span, "a knot's input", -1e30..=1e30)? as f32;
        if inputs.last().is_some_and(|&last| input - last < 1e-30) {
            let error = Diagnostic::new(
                span,
                "each knot's input must be greater than the one before",
            );
            return Err(call.lowerer.fail(error, call.scope));
        }
        inputs.push(input);
    }
    let outputs = knots.iter().map(|[_, (output, _)]| *output);
    let fixed: Option<Vec<f32>> = outputs
        .clone()
        .map(|output| Some(output.as_constant()? as f32))
        .collect();
    let build = || Spline::new(inputs.clone(), fixed.as_deref());
    if let (Some(v), Some(_)) = (v.as_constant(), &fixed) {
        return Ok(Value::constant(build().of(v as f32).into()));
    }
    let bounds = fixed
        .iter()
        .flatten()
        .map(|&output| Bounds::exactly(output.into()))
        .reduce(Bounds::hull);
    let routine = call.routine((&inputs, &fixed), |_| Ok(Routine::Spline(build(), bounds)))?;
    let args = std::iter::once(v).chain(outputs.filter(|_| fixed.is_none()));
    let args: Vec<_> = args.map(|arg| arg.to_f32(call.graph())).collect();
    Ok(Value::narrow(call.graph().call(routine, &args)))
}
