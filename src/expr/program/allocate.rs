//! Gives each value a register, and reuses a register once its value is dead.

use super::machine::Buffer;
use super::schedule::Schedule;
use super::{Code, Instruction, Register, Step};
use crate::expr::graph::{Graph, Op, Shape};
use crate::kernel::vector::LANES;

/// The last use of a value that must outlive its stage.
const KEPT: usize = usize::MAX;

pub fn allocate(graph: &Graph, schedule: Schedule) -> Code {
    let mut last_uses = last_uses(&schedule);
    let mut code = Code::default();
    let mut registers: Vec<_> = schedule
        .values
        .iter()
        .map(|&(shape, _)| Register { shape, index: 0 })
        .collect();
    for (value, (register, (_, leaf))) in registers.iter_mut().zip(&schedule.values).enumerate() {
        if value < 2 && register.shape == Shape::Sample {
            (register.index, last_uses[value]) = (Register::POINTS[value], KEPT);
        } else if value < 2 || leaf.is_some() {
            register.index = fresh(&mut code.registers[register.shape as usize]);
            code.constants
                .extend(leaf.map(|leaf| constant(graph[leaf].op)));
        }
    }
    [code.columns, code.rows, code.samples] = schedule.stages.map(|stage| {
        // The register freed last is the one most likely to be in cache.
        let mut free = Vec::new();
        let assign = |(at, Instruction { step, args, out }): (usize, Instruction<usize>)| {
            if !matches!(step, Step::Skip { .. }) {
                let count = &mut code.registers[registers[out].shape as usize];
                registers[out].index = free.pop().unwrap_or_else(|| fresh(count));
            }
            for &arg in &args {
                if last_uses[arg] == at {
                    last_uses[arg] = KEPT;
                    free.push(registers[arg].index);
                }
            }
            let args = args.into_iter().map(|arg| registers[arg]).collect();
            Instruction {
                step,
                args,
                out: registers[out],
            }
        };
        stage.into_iter().enumerate().map(assign).collect()
    });
    code.position = [registers[0], registers[1]];
    code.outputs = schedule
        .outputs
        .into_iter()
        .map(|output| registers[output])
        .collect();
    code
}

/// For each value, the index in its own stage of the last instruction that reads it.
fn last_uses(schedule: &Schedule) -> Vec<usize> {
    let mut last = vec![0; schedule.values.len()];
    for (stage, instructions) in (1..).zip(&schedule.stages) {
        for (at, instruction) in instructions.iter().enumerate() {
            for &arg in &instruction.args {
                last[arg] = if schedule.values[arg].0 as usize == stage {
                    at
                } else {
                    KEPT
                };
            }
        }
    }
    schedule
        .outputs
        .iter()
        .for_each(|&output| last[output] = KEPT);
    last
}

fn fresh(count: &mut usize) -> u32 {
    *count += 1;
    *count as u32 - 1
}

fn constant(op: Op) -> Buffer {
    let mut line = Buffer::default();
    line.reserve(LANES);
    match op {
        Op::Constant(bits) => line.get_mut()[..LANES].fill(bits),
        Op::WideConstant(bits) => line.get_mut()[..LANES].fill(bits),
        _ => unreachable!("the only other leaves are x and y"),
    }
    line
}
