//! `terrain health`: a probe for containers that hold no other program.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

/// Exit with 0 if a server is healthy, else with 1
///
/// Needs no token or certificate, and no TLS even if the server has it.
#[derive(clap::Args)]
pub struct Args {
    /// The server's address; 0.0.0.0 and [::] mean this machine
    #[arg(env = "TERRAIN_LISTEN", default_value = super::serve::DEFAULT_ADDRESS)]
    address: String,
    /// How long to wait
    #[arg(long, default_value = "3s", value_parser = super::serve::positive_duration)]
    timeout: Duration,
}

pub fn run(args: &Args) -> Result<()> {
    let line = ask(args).with_context(|| format!("no answer from {}", args.address))?;
    let (address, line) = (&args.address, line.trim_end());
    let healthy = line.split(' ').nth(1) == Some("200");
    ensure!(healthy, "{address} is not serving: it answered {line:?}");
    Ok(writeln!(std::io::stdout(), "SERVING")?)
}

/// The status line of `/healthz`.
fn ask(args: &Args) -> Result<String> {
    let mut socket = connect(args)?;
    socket.set_read_timeout(Some(args.timeout))?;
    socket.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")?;
    let mut line = String::new();
    BufReader::new(socket.take(1024)).read_line(&mut line)?;
    Ok(line)
}

fn connect(args: &Args) -> Result<TcpStream> {
    let mut failure = anyhow!("the name has no address");
    for mut address in args.address.to_socket_addrs()? {
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        match TcpStream::connect_timeout(&address, args.timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) => failure = error.into(),
        }
    }
    Err(failure)
}
