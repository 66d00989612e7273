//! How much of a connection's input is read in each turn of its task.
//!
//! hyper starts every call that it can read. So that a flood cannot start tens of thousands at once,
//! a crowded server reads each connection in sips, and does not read one that keeps being refused.
//! TCP and HTTP/2 then keep the rest of the flood in its own client.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;

use tokio::time::Sleep;

use super::activity::Connection;

/// Bytes that hold a few small calls.
const SIP: usize = 128;
const MOST: usize = 128 << 10;
/// All that is read of a connection that has no place yet.
const GUEST_BYTES: u64 = 64 << 10;
/// Sizes in HTTP/2 (RFC 9113, sections 3.4 and 4.1). A frame's header starts with its length field.
const PREFACE: u64 = 24;
const FRAME_HEADER: u64 = 9;
const LENGTH_FIELD: u64 = 3;

#[derive(Default)]
pub(super) struct ReadPacing {
    /// The bytes that this turn may still read.
    pub left: usize,
    is_reading: bool,
    frames: Frames,
    pause: Option<Pin<Box<Sleep>>>,
}

impl ReadPacing {
    pub fn begin_turn(&mut self, cx: &mut Context, connection: &Connection, is_crowded: bool) {
        // The requests of admitted calls may lie behind the flood, and must still get through.
        let paused_until = connection
            .client
            .paused_until()
            .filter(|_| Arc::strong_count(&connection.receiving) == 1);
        self.pause = paused_until.map(|until| {
            let running = self
                .pause
                .take()
                .filter(|pause| pause.deadline() == until.into());
            running.unwrap_or_else(|| Box::pin(tokio::time::sleep_until(until.into())))
        });
        let is_paused =
            (self.pause.as_mut()).is_some_and(|pause| pause.as_mut().poll(cx).is_pending());
        let must_wait = self.frames.read >= GUEST_BYTES && !connection.has_place.is_cancelled();
        self.is_reading = !is_paused && !must_wait;
        self.left = match (self.is_reading, is_crowded) {
            (false, _) => 0,
            (true, false) => MOST,
            // The rest of a frame starts at most one call, so a large request need not come in sips.
            (true, true) => (self.frames.rest_of_frame() + SIP).min(MOST),
        };
    }

    pub fn count(&mut self, bytes: &[u8]) {
        self.left -= bytes.len();
        self.frames.follow(bytes);
    }

    /// Asks for another turn, after the other tasks have had theirs, if there may be more to read.
    pub fn end_turn(&self, cx: &mut Context) {
        if self.left == 0 && self.is_reading {
            cx.waker().wake_by_ref();
        }
    }
}

/// Where HTTP/2's frames end. For HTTP/1 this is meaningless, and harmless: it starts one call at a time.
struct Frames {
    /// The offsets of the next byte to be read, and of the frame header that is not yet complete.
    read: u64,
    header: u64,
    /// The part of that header's length field that has been read.
    length: u64,
}

impl Default for Frames {
    fn default() -> Self {
        Self {
            read: 0,
            header: PREFACE,
            length: 0,
        }
    }
}

impl Frames {
    fn follow(&mut self, bytes: &[u8]) {
        let (start, end) = (self.read, self.read + bytes.len() as u64);
        while self.header < end {
            for at in self.header.max(start)..end.min(self.header + LENGTH_FIELD) {
                self.length = self.length << 8 | u64::from(bytes[(at - start) as usize]);
            }
            if end < self.header + LENGTH_FIELD {
                break;
            }
            self.header += FRAME_HEADER + std::mem::take(&mut self.length);
        }
        self.read = end;
    }

    fn rest_of_frame(&self) -> usize {
        self.header.saturating_sub(self.read) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_followed_however_the_bytes_are_split() {
        let (mut bytes, mut ends) = (vec![b'P'; 24], vec![24]);
        for length in [0_u32, 5, 300, 0, 70_000, 1] {
            bytes.extend(&length.to_be_bytes()[1..]);
            bytes.extend(vec![0xff; 6 + length as usize]);
            ends.push(bytes.len());
        }
        for size in [1, 2, 7, 128, 5000] {
            let (mut frames, mut read) = (Frames::default(), 0);
            for piece in bytes.chunks(size) {
                frames.follow(piece);
                read += piece.len();
                let is_in_length_field = ends.iter().any(|&end| (end..end + 3).contains(&read));
                let end = ends.iter().find(|&&end| end >= read).unwrap();
                let expected = if is_in_length_field { 0 } else { end - read };
                assert_eq!(
                    frames.rest_of_frame(),
                    expected,
                    "at {read} of pieces of {size}"
                );
            }
        }
    }
}
