//! A container's log.

use futures::{Stream, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::Client;
use super::request::ApiRequest;
use crate::api::ApiError;
use crate::object::{Key, Kind};

impl Client {
    /// Line by line, until it ends.
    pub async fn log(
        &self,
        pod: &Key,
        params: &[(&str, String)],
    ) -> Result<impl Stream<Item = std::io::Result<String>> + use<>, ApiError> {
        let call = ApiRequest::to_object("get", Method::GET, &Kind::pod(), pod)?.segment("log")?;
        let call =
            params.iter().fold(ApiRequest { accept: "*/*", ..call }, |call, (name, value)| call.param(name, value));
        let bytes = self.stream(call).await?.into_data_stream().map_err(std::io::Error::other);
        Ok(futures::stream::try_unfold(StreamReader::new(bytes).split(b'\n'), async |mut lines| {
            Ok(lines
                .next_segment()
                .await?
                .map(|line| (String::from_utf8_lossy(line.trim_ascii_end()).into_owned(), lines)))
        }))
    }
}
