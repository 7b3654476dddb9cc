//! Fetches charts through caches that all releases share.

use std::fs::DirBuilder;
use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest as _, Sha256};
use tokio::sync::Semaphore;

use super::contents::Contents;
use super::dependencies::Draft;
use super::drafts::Drafts;
use super::error::{Cause, Error};
use super::memo::{Freshness, Memo};
use super::oci::{Registries, is_oci};
use super::package::{MIN_ENTRY_BYTES, Package};
use super::repository::Repositories;
use super::{Chart, MIB, Request, Settings, Source, blocking};

/// For each cache on disk.
const DISK_BYTES: u64 = 256 * MIB;
/// Each may hold a whole unpacked chart in memory.
const CONCURRENT_UNPACKS: usize = 4;
pub(super) const FOR_EVER: Freshness = Freshness { max_age: Duration::MAX, not_before: None };

pub struct Charts {
    folder: PathBuf,
    settings: Settings,
    repositories: Repositories,
    registries: Registries,
    drafts: Drafts,
    /// By the digest of their package, which only those know who could fetch it.
    prepared: Memo<[u8; 32], Arc<Chart>>,
    unpacks: Arc<Semaphore>,
}

impl Charts {
    /// `cache_dir` must be this process's own. It is made if it is missing.
    pub fn new(cache_dir: PathBuf, settings: Settings) -> Result<Self, Error> {
        let subject = format!("chart cache {}", cache_dir.display());
        Self::with_capacity(cache_dir, settings, DISK_BYTES).map_err(|cause| Error::new(subject, cause))
    }

    pub(super) fn with_capacity(folder: PathBuf, settings: Settings, disk_bytes: u64) -> Result<Self, Cause> {
        let folder = std::path::absolute(folder).map_err(Cause::disk)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(Cause::disk)?;
        Ok(Self {
            repositories: Repositories::new(&folder, disk_bytes),
            registries: Registries::new(&folder, disk_bytes, &settings.registry_configs),
            drafts: Drafts::new(&folder, disk_bytes),
            prepared: Memo::new(disk_bytes, |chart| MIN_ENTRY_BYTES.max(chart.archive_bytes())),
            unpacks: Arc::new(Semaphore::new(CONCURRENT_UNPACKS)),
            settings,
            folder,
        })
    }

    pub async fn fetch(&self, request: &Request, freshness: Freshness) -> Result<Arc<Chart>, Error> {
        self.resolve(request, freshness).await.map_err(|cause| Error::new(format!("chart {}", request.source), cause))
    }

    async fn resolve(&self, request: &Request, freshness: Freshness) -> Result<Arc<Chart>, Cause> {
        match &request.source {
            Source::Archive { bytes, .. } => {
                self.prepare(Sha256::digest(bytes).into(), std::io::Cursor::new(bytes.clone())).await
            }
            Source::Path(path) => {
                let draft = self.drafts.of_folder(self.settings.chart_root.as_deref(), path, freshness).await?;
                self.complete(draft, request, freshness).await
            }
            Source::Git { url, reference, path } => {
                let draft = self.drafts.of_git(url, reference.as_deref(), path, &request.access, freshness).await?;
                self.complete(draft, request, freshness).await
            }
            _ => {
                let package = self.package(request, freshness).await?;
                let chart = self.prepare(package.sha256, package.open()?).await?;
                if request.verify.is_some() && !request.is_answered_by(&chart.name, &chart.version) {
                    return Err(Cause::Swapped(format!("{} {}", chart.name, chart.version)));
                }
                Ok(chart)
            }
        }
    }

    /// The published archive, verified if that is asked for.
    pub(super) async fn package(&self, request: &Request, freshness: Freshness) -> Result<Arc<Package>, Cause> {
        match &request.source {
            Source::Alias { alias, name, version } => {
                let known = self.settings.aliases.get(alias).ok_or_else(|| Cause::NoSuchAlias(alias.clone()))?;
                let source =
                    Source::Repository { url: known.url.clone(), name: name.clone(), version: version.clone() };
                let mut access = request.access.clone();
                access.credentials = access.credentials.or_else(|| known.access.credentials.clone());
                access.plain_http |= known.access.plain_http;
                Box::pin(self.package(&Request { source, access, verify: request.verify.clone() }, freshness)).await
            }
            Source::Url(url) if is_oci(url) => self.registries.by_url(url, request, freshness).await,
            Source::Repository { url, name, version } if is_oci(url) => {
                self.registries.by_name(url, name, version, request, freshness).await
            }
            Source::Url(url) => {
                self.repositories.by_url(url, &request.access, request.verify.as_ref(), freshness).await
            }
            Source::Repository { url, name, version } => {
                self.repositories
                    .by_name(url, (name, version), &request.access, request.verify.as_ref(), freshness)
                    .await
            }
            other => Err(Cause::NotHttp(other.to_string())),
        }
    }

    /// Fetches the dependencies that a chart's folder lacks.
    async fn complete(&self, draft: Arc<Draft>, request: &Request, freshness: Freshness) -> Result<Arc<Chart>, Cause> {
        let mut fetched = Vec::new();
        for wanted in &draft.wanted {
            let package = self.package(&wanted.request(request), freshness).await;
            fetched.push(package.map_err(|cause| Cause::Dependency(wanted.name.clone(), Box::new(cause)))?);
        }
        self.prepare_with(draft.key(&fetched), move || draft.assemble(&fetched)).await
    }

    async fn prepare(&self, sha256: [u8; 32], archive: impl Read + Send + 'static) -> Result<Arc<Chart>, Cause> {
        self.prepare_with(sha256, move || Contents::from_archive(archive)).await
    }

    async fn prepare_with(
        &self,
        sha256: [u8; 32],
        load: impl FnOnce() -> Result<Contents, Cause> + Send + 'static,
    ) -> Result<Arc<Chart>, Cause> {
        let (folder, unpacks) = (self.folder.clone(), Arc::clone(&self.unpacks));
        let unpack = |_| async move {
            let _turn = unpacks.acquire().await;
            blocking(move || Chart::prepare(load()?, &folder)).await.map(Arc::new)
        };
        self.prepared.get(sha256, FOR_EVER, unpack).await
    }
}
