//! A slow network link, on loopback.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};

/// An address whose connections reach `server` at `rate` bytes a second each way.
pub async fn slow_link(server: SocketAddr, rate: usize) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let (Ok((near, _)), Ok(far)) =
            (listener.accept().await, TcpStream::connect(server).await)
        {
            let ((from_client, to_client), (from_server, to_server)) =
                (near.into_split(), far.into_split());
            tokio::spawn(carry(from_client, to_server, rate));
            tokio::spawn(carry(from_server, to_client, rate));
        }
    });
    Ok(address)
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, rate: usize) -> io::Result<()> {
    to.as_ref().set_nodelay(true)?;
    let (mut buffer, mut free_at) = (vec![0; rate / 20], Instant::now());
    while let count @ 1.. = from.read(&mut buffer).await? {
        to.write_all(&buffer[..count]).await?;
        free_at = free_at.max(Instant::now()) + Duration::from_secs_f64(count as f64 / rate as f64);
        sleep_until(free_at).await;
    }
    Ok(())
}
