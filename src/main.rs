//! The `terrain` command.

// Tile-sized buffers come and go all the time, and glibc hands each one back to the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    terrain::cli::main()
}
