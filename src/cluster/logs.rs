//! Streams a container's log.

use futures::{Stream, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::Client;
use super::request::ApiRequest;
use crate::api::ApiError;
use crate::object::{Key, Kind};

/// Yields the log line by line, until it ends.
pub async fn pod_log(
    client: &Client,
    pod: &Key,
    params: &[(&str, String)],
) -> Result<impl Stream<Item = std::io::Result<String>> + use<>, ApiError> {
    let mut request = ApiRequest::to_object("get", Method::GET, &Kind::pod(), pod)?.segment("log")?;
    request.accept = "*/*";
    for (name, value) in params {
        request = request.param(name, value);
    }
    let bytes = client.stream(request).await?.into_data_stream().map_err(std::io::Error::other);
    Ok(futures::stream::try_unfold(StreamReader::new(bytes).split(b'\n'), async |mut lines| {
        let line = lines.next_segment().await?;
        Ok(line.map(|line| (String::from_utf8_lossy(line.trim_ascii_end()).into_owned(), lines)))
    }))
}
