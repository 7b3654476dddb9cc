//! Packages from HTTP repositories and URLs.

use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use url::Url;

use super::archive::MAX_CHART_MIB;
use super::error::Cause;
use super::http::{Download, Downloader, Stamp};
use super::index::Index;
use super::memo::{Freshness, Memo};
use super::package::{MIN_ENTRY_BYTES, Package};
use super::{MIB, blocking, source};

const MAX_INDEX_MIB: u64 = 256;
const INDEX_MEMORY_BYTES: u64 = 256 * MIB;

/// What was made of a download.
type Fetched<T> = (Arc<T>, Stamp);

pub struct Repositories {
    index_downloader: Downloader,
    archive_downloader: Downloader,
    indexes: Memo<Url, Fetched<Index>>,
    /// By URL, and by the digest that an index gave for it.
    archives: Memo<(Url, Option<[u8; 32]>), Fetched<Package>>,
}

impl Repositories {
    pub fn new(folder: &Path, disk_bytes: u64) -> Result<Self, Cause> {
        Ok(Self {
            index_downloader: Downloader::new(folder.to_owned(), MAX_INDEX_MIB, true)?,
            archive_downloader: Downloader::new(folder.to_owned(), MAX_CHART_MIB, false)?,
            indexes: Memo::new(INDEX_MEMORY_BYTES, |(index, _)| MIN_ENTRY_BYTES.max(index.bytes() as u64)),
            archives: Memo::new(disk_bytes, |(package, _)| MIN_ENTRY_BYTES.max(package.bytes)),
        })
    }

    pub async fn by_url(&self, url: Url, freshness: Freshness) -> Result<Arc<Package>, Cause> {
        self.archive(url, None, freshness).await
    }

    pub async fn by_name(
        &self,
        url: &str,
        name: &str,
        version: &str,
        freshness: Freshness,
    ) -> Result<Arc<Package>, Cause> {
        let index_url = source::index_url(url)?;
        let began = Instant::now();
        let not_before = match self.listed(&index_url, name, version, freshness).await {
            // The remembered index may predate a publication.
            Err(Cause::NoSuchChart(_) | Cause::NoSuchVersion(_) | Cause::Absent { .. }) => began,
            // Even a new index may have been read in the middle of one.
            Err(Cause::DigestMismatch { .. }) => Instant::now(),
            result => return result,
        };
        self.listed(&index_url, name, version, Freshness { not_before: Some(not_before), ..freshness }).await
    }

    async fn listed(&self, url: &Url, name: &str, version: &str, freshness: Freshness) -> Result<Arc<Package>, Cause> {
        let index = self.index(url, freshness).await?;
        let entry = index.select(name, version)?;
        self.archive(source::archive_url(url, entry.url)?, entry.digest, freshness).await
    }

    async fn index(&self, url: &Url, freshness: Freshness) -> Result<Arc<Index>, Cause> {
        let ask = |known| {
            let (downloader, url) = (self.index_downloader.clone(), url.clone());
            async move {
                let read = |download: Download| blocking(move || Index::read(BufReader::new(download.file)));
                refresh(&downloader, &url, known, read).await
            }
        };
        Ok(self.indexes.get(url.clone(), freshness, ask).await?.0)
    }

    async fn archive(&self, url: Url, listed: Option<[u8; 32]>, freshness: Freshness) -> Result<Arc<Package>, Cause> {
        let key = (url.clone(), listed);
        let ask = |known: Option<Fetched<Package>>| {
            let downloader = self.archive_downloader.clone();
            async move {
                // What matched its digest cannot go stale.
                if let (Some(known), Some(_)) = (&known, listed) {
                    return Ok(known.clone());
                }
                let keep = |Download { file, stamp }| {
                    let matches = check_digest(&url, listed, &stamp);
                    async move { matches.and_then(|()| Package::new(file.into_temp_path(), stamp.sha256)) }
                };
                refresh(&downloader, &url, known, keep).await
            }
        };
        let max_age = if listed.is_some() { Duration::MAX } else { freshness.max_age };
        Ok(self.archives.get(key, Freshness { max_age, ..freshness }, ask).await?.0)
    }
}

/// Asks for `url`, and calls `make` only if its bytes are not those that `known` was made of.
async fn refresh<T, F: Future<Output = Result<T, Cause>>>(
    downloader: &Downloader,
    url: &Url,
    known: Option<Fetched<T>>,
    make: impl FnOnce(Download) -> F,
) -> Result<Fetched<T>, Cause> {
    match (downloader.get(url, known.as_ref().map(|(_, stamp)| stamp)).await?, known) {
        (Some(download), Some((kept, stamp))) if download.stamp.sha256 == stamp.sha256 => Ok((kept, download.stamp)),
        (Some(download), _) => {
            let stamp = download.stamp.clone();
            Ok((Arc::new(make(download).await?), stamp))
        }
        (None, known) => Ok(known.expect("only a conditional request is answered with no download")),
    }
}

fn check_digest(url: &Url, listed: Option<[u8; 32]>, stamp: &Stamp) -> Result<(), Cause> {
    match listed {
        Some(listed) if listed != stamp.sha256 => Err(Cause::DigestMismatch {
            url: source::shown(url.as_str()),
            listed: HEXLOWER.encode(&listed),
            actual: HEXLOWER.encode(&stamp.sha256),
        }),
        _ => Ok(()),
    }
}
