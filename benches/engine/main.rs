//! Times the engine through compiled worlds, on one thread unless a table says otherwise.
//!
//! `cargo bench --bench engine [-- ratios | functions | sweep | threads | compile] [ROW] [avx2]`

mod breadth;
mod ratios;
mod timing;

use terrain::kernel::simd::InstructionSet;

/// Prints the rows whose names start with a prefix.
type Table = fn(&str);

const TABLES: [(&str, Table); 5] = [
    ("ratios", ratios::ratios),
    ("functions", breadth::functions),
    ("sweep", breadth::sweep),
    ("threads", breadth::threads),
    ("compile", breadth::compile),
];

fn main() {
    let (mut wanted, mut prefix) = (Vec::new(), String::new());
    for arg in std::env::args().skip(1).filter(|arg| !arg.starts_with('-')) {
        match (
            TABLES.iter().find(|table| table.0 == arg),
            arg.parse::<InstructionSet>(),
        ) {
            (Some(table), _) => wanted.push(*table),
            (_, Ok(set)) => set.select(),
            _ => prefix = arg,
        }
    }
    if wanted.is_empty() {
        wanted.push(TABLES[0]);
    }
    for (name, table) in wanted {
        println!("\n{name}, {}\n", InstructionSet::current());
        table(&prefix);
    }
}
