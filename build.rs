//! Compiles the protobuf API with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    #[cfg(feature = "server")]
    compile_api()?;
    Ok(())
}

#[cfg(feature = "server")]
fn compile_api() -> Result<(), Box<dyn std::error::Error>> {
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler
        .include_source_info(true)
        .open_files(["terrain/v1/terrain.proto", "terrain/v1/edit.proto"])?;
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(
        out.join("descriptor.bin"),
        compiler.encode_file_descriptor_set(),
    )?;
    // Ordered maps make equal replies equal bytes, on every replica.
    tonic_prost_build::configure()
        .build_server(false)
        .bytes(".")
        .btree_map(".")
        .compile_fds(compiler.file_descriptor_set())?;
    // The server is generated apart from the client, because only it checks requests' sizes.
    std::fs::create_dir_all(out.join("server"))?;
    tonic_prost_build::configure()
        .build_client(false)
        .out_dir(out.join("server"))
        .extern_path(".terrain.v1", "crate::proto")
        .codec_path("crate::grpc::Codec")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
