//! Servers as child processes on the first core, and the CPU time that they use.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub struct Server {
    child: Child,
    pub address: SocketAddr,
}

/// Keeps this process, and the threads that it will start, off the servers' core.
pub fn pin_client() -> Result<()> {
    let pid = std::process::id().to_string();
    let pinned = Command::new("taskset").args(["-cp", "1", &pid]).output();
    ensure!(
        pinned.context("taskset")?.status.success(),
        "two cores are needed"
    );
    Ok(())
}

impl Server {
    /// `terrain serve` with its defaults, on the benchmark's world and then the built-in ones named.
    /// `TERRAIN_BINARY` names another build to measure.
    pub fn terrain(builtins: &[&str]) -> Result<Self> {
        let world = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("perlin.toml");
        std::fs::write(&world, crate::PERLIN)?;
        let mut command = Command::new("taskset");
        let built = env!("CARGO_BIN_EXE_terrain").into();
        let program = std::env::var_os("TERRAIN_BINARY").unwrap_or(built);
        command.args(["-c", "0"]).arg(program).arg("serve");
        command.arg(world).args(builtins);
        Self::start(command.args(["--listen", "127.0.0.1:0"]))
    }

    /// The baseline and the floor.
    pub fn peers() -> Result<Self> {
        let mut command = Command::new("taskset");
        command.args(["-c", "0"]).arg(std::env::current_exe()?);
        Self::start(command.arg(crate::peers::COMMAND))
    }

    fn start(command: &mut Command) -> Result<Self> {
        let child = command.stderr(Stdio::piped()).spawn()?;
        let mut server = Self {
            child,
            address: ([127, 0, 0, 1], 0).into(),
        };
        let mut log = BufReader::new(server.child.stderr.take().context("no log")?);
        let mut lines = String::new();
        server.address = loop {
            ensure!(log.read_line(&mut lines)? > 0, "the server ended: {lines}");
            if let Some((_, rest)) = lines.split_once("listening on ") {
                break rest.split_whitespace().next().unwrap_or(rest).parse()?;
            }
        };
        std::thread::spawn(move || std::io::copy(&mut log, &mut std::io::sink()));
        Ok(server)
    }

    /// Seconds of CPU, user and system, that the server uses while `work` runs.
    pub async fn cpu_during(&self, work: impl Future<Output = Result<()>>) -> Result<f64> {
        let before = self.thread_times()?;
        work.await?;
        let after = self.thread_times()?.into_iter();
        let used = after.map(|(thread, ns)| ns - before.get(&thread).unwrap_or(&0));
        Ok(used.sum::<u64>() as f64 / 1e9)
    }

    /// The scheduler's own count is in nanoseconds, where the process's is in 10 ms ticks.
    fn thread_times(&self) -> Result<HashMap<OsString, u64>> {
        let mut times = HashMap::new();
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let thread = thread?;
            // An idle thread may end at any moment.
            if let Ok(stat) = std::fs::read_to_string(thread.path().join("schedstat")) {
                let ns = stat.split(' ').next().unwrap_or_default().parse()?;
                times.insert(thread.file_name(), ns);
            }
        }
        Ok(times)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
