//! Reads the events of an open watch.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::api::ApiError;

/// The server ends each watch after a time in this range, as it does for Go clients. One that outlasts
/// its time is dead, whatever a proxy says to pings. Silence alone says nothing: not every server sends bookmarks.
pub(super) const WATCH_SECONDS: std::ops::Range<u64> = 300..600;
const WATCH_GRACE: Duration = Duration::from_secs(10);

pub enum WatchEvent<'a> {
    Put(&'a str),
    Deleted(&'a str),
    Bookmark(&'a str),
}

pub struct Watch {
    body: Incoming,
    deadline: std::pin::Pin<Box<tokio::time::Sleep>>,
    buffer: Vec<u8>,
    /// Where the next line starts in `buffer`, and how far its end has been looked for.
    start: usize,
    searched: usize,
}

impl Watch {
    /// Reads a reply that the server was asked to end after `seconds`.
    pub(super) fn new(body: Incoming, seconds: u64) -> Self {
        let deadline = Box::pin(tokio::time::sleep(Duration::from_secs(seconds) + WATCH_GRACE));
        Self { body, deadline, buffer: Vec::new(), start: 0, searched: 0 }
    }

    /// The next event, or `None` when the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<'_>>, ApiError> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let Some(line) = self.line().await? else { return Ok(None) };
        let line: Line = serde_json::from_slice(line).map_err(|error| ApiError::BadReply(error.to_string()))?;
        match line.r#type {
            "ERROR" => Err(ApiError::from_body(500, line.object.get())),
            "DELETED" => Ok(Some(WatchEvent::Deleted(line.object.get()))),
            "BOOKMARK" => Ok(Some(WatchEvent::Bookmark(line.object.get()))),
            _ => Ok(Some(WatchEvent::Put(line.object.get()))),
        }
    }

    async fn line(&mut self) -> Result<Option<&[u8]>, ApiError> {
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let line = self.start..self.searched + offset;
                self.start = line.end + 1;
                self.searched = line.end + 1;
                return Ok(Some(&self.buffer[line]));
            }
            self.buffer.drain(..self.start);
            self.start = 0;
            self.searched = self.buffer.len();
            let frame = tokio::select! {
                frame = self.body.frame() => frame,
                () = &mut self.deadline => None,
            };
            let Some(frame) = frame else { return Ok(None) };
            let frame = frame.map_err(|error| ApiError::unreachable(&error))?;
            self.buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}
