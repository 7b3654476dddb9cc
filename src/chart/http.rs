//! Conditional downloads to disk, bounded in size and time.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use url::Url;

use super::MIB;
use super::error::Cause;
use super::source::shown;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
const TOTAL_TIMEOUT: Duration = Duration::from_mins(5);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Downloader {
    client: Client,
    folder: PathBuf,
    limit_mib: u64,
}

/// What tells whether a URL still gives the same.
#[derive(Clone)]
pub struct Stamp {
    pub sha256: [u8; 32],
    condition: Option<(HeaderName, HeaderValue)>,
}

pub struct Download {
    /// Positioned at its start.
    pub file: NamedTempFile,
    pub stamp: Stamp,
}

impl Downloader {
    /// `decode_gzip` must be off for archives, which some servers declare as gzip-encoded tar.
    pub fn new(folder: PathBuf, limit_mib: u64, decode_gzip: bool) -> Result<Self, Cause> {
        let client = Client::builder()
            .user_agent(concat!("landfall/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT)
            .timeout(TOTAL_TIMEOUT)
            // A Referer would carry the query to the target of a redirect.
            .referer(false)
            .gzip(decode_gzip)
            .build()
            .map_err(|error| Cause::Local(format!("cannot set up HTTPS: {}", reason(error))))?;
        Ok(Self { client, folder, limit_mib })
    }

    /// Gives `None` if the server says that `known` is still current.
    pub async fn get(&self, url: &Url, known: Option<&Stamp>) -> Result<Option<Download>, Cause> {
        let unreachable = |error| Cause::Unreachable { url: shown(url.as_str()), reason: reason(error) };
        let too_large = || Cause::TooLarge { url: shown(url.as_str()), limit_mib: self.limit_mib };

        let condition = known.and_then(|stamp| stamp.condition.clone());
        let is_conditional = condition.is_some();
        let request = self.client.get(url.clone()).headers(condition.into_iter().collect());
        let mut response = request.send().await.map_err(unreachable)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED if is_conditional => return Ok(None),
            _ => return Err(refusal(url, &response)),
        }

        let mut room = self.limit_mib * MIB;
        if response.content_length().is_some_and(|length| length > room) {
            return Err(too_large());
        }
        let (file, path) = NamedTempFile::new_in(&self.folder).map_err(Cause::disk)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        let mut hasher = Sha256::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            room = room.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
            hasher.update(&chunk);
            file.write_all(&chunk).await.map_err(Cause::disk)?;
        }
        file.flush().await.map_err(Cause::disk)?;
        file.rewind().await.map_err(Cause::disk)?;
        let stamp = Stamp { sha256: hasher.finalize().into(), condition: next_condition(response.headers()) };
        Ok(Some(Download { file: NamedTempFile::from_parts(file.into_std().await, path), stamp }))
    }
}

fn next_condition(headers: &HeaderMap) -> Option<(HeaderName, HeaderValue)> {
    let modified = headers.get(header::LAST_MODIFIED);
    // Dates count whole seconds, and many servers make their ETag from the date: a file written in this very second
    // may change again without either showing it.
    if modified.is_some() && modified == headers.get(header::DATE) {
        return None;
    }
    match headers.get(header::ETAG) {
        Some(tag) => Some((header::IF_NONE_MATCH, tag.clone())),
        None => modified.map(|date| (header::IF_MODIFIED_SINCE, date.clone())),
    }
}

fn refusal(url: &Url, response: &Response) -> Cause {
    let (url, status) = (shown(url.as_str()), response.status());
    match status.as_u16() {
        401 | 403 | 407 => Cause::Denied { url, status },
        408 | 429 | 500.. => Cause::Unavailable { url, status, retry_after: retry_after(response.headers()) },
        _ => Cause::Absent { url, status },
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let wait = text.parse().map(Duration::from_secs).ok().or_else(|| {
        let until = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
        until.duration_since(jiff::Timestamp::now()).try_into().ok()
    })?;
    Some(wait.min(MAX_RETRY_AFTER))
}

/// The innermost cause, as the outer ones say only that a request failed.
fn reason(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it did not answer in time".to_owned();
    }
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause.to_string()
}
