//! Packages from OCI registries.
//!
//! ```text
//! version ─ tag list ─ tag ─ manifest's digest ─┬─ manifest ─ package
//!           └── asked again when stale ──┘      └─ signatures
//! ```

mod content;
mod fault;
mod headers;
mod manifest;
mod reference;
mod session;
mod signatures;
mod tags;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::fault::Fault;
use self::manifest::ChartLayers;
use self::reference::Target;
pub use self::reference::{ContentId, Repository, api_host, is_oci, is_pinned};
use self::session::{Clients, Session};
use super::docker_config::{self, Login};
use super::error::Cause;
use super::memo::{Freshness, Memo};
use super::package::{MIN_ENTRY_BYTES, Package};
use super::version::Range;
use super::{Access, MIB, Request, Verify, blocking, cosign, provenance};

const DOCKER_CONFIG: &str = ".dockerconfigjson";
const SECRET_KEYS: [&str; 7] = ["username", "password", "bearerToken", DOCKER_CONFIG, "ca.crt", "tls.crt", "tls.key"];
const MAX_CLIENTS: u64 = 256;
const MAX_ENTRIES: u64 = 8192;
const TAG_MEMORY_BYTES: u64 = 64 * MIB;
const FOR_EVER: Freshness = Freshness { max_age: Duration::MAX, not_before: None };

/// Who asks which repository. It is part of every key, so nobody is served what another login fetched.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Reader {
    repository: Repository,
    access: Access,
    login: Option<Login>,
}

pub struct Registries {
    folder: PathBuf,
    configs: Vec<PathBuf>,
    clients: Memo<Access, Clients>,
    sessions: Memo<Reader, Arc<Session>>,
    tag_lists: Memo<Reader, Arc<[String]>>,
    tags: Memo<(Reader, String), Option<ContentId>>,
    manifests: Memo<(Reader, ContentId), ChartLayers>,
    packages: Memo<(Reader, ContentId), Arc<Package>>,
    /// The manifests that passed.
    verified: Memo<(Reader, ContentId, Verify), ()>,
}

impl Registries {
    pub fn new(folder: &Path, disk_bytes: u64, configs: &[PathBuf]) -> Self {
        Self {
            folder: folder.to_owned(),
            configs: configs.to_owned(),
            clients: Memo::new(MAX_CLIENTS, |_| 1),
            sessions: Memo::new(MAX_ENTRIES, |_| 1),
            tag_lists: Memo::new(TAG_MEMORY_BYTES, |tags| {
                MIN_ENTRY_BYTES.max(tags.iter().map(|tag| (size_of::<String>() + tag.len()) as u64).sum())
            }),
            tags: Memo::new(MAX_ENTRIES, |_| 1),
            manifests: Memo::new(MAX_ENTRIES, |_| 1),
            packages: Memo::new(disk_bytes, |package| MIN_ENTRY_BYTES.max(package.bytes)),
            verified: Memo::new(MAX_ENTRIES, |()| 1),
        }
    }

    pub async fn by_url(&self, url: &str, request: &Request, freshness: Freshness) -> Result<Arc<Package>, Cause> {
        let (repository, target) = reference::parse(url)?;
        let reader = &self.reader(repository, &request.access).await?;
        let id = match &target {
            Target::Digest(id) => *id,
            Target::Tag(tag) => {
                anew_if_absent(freshness, |freshness| self.existing_tag(reader, tag, freshness)).await?
            }
        };
        self.package(reader, id, request.verify.as_ref(), freshness).await
    }

    pub async fn by_name(
        &self,
        url: &str,
        name: &str,
        version: &str,
        request: &Request,
        freshness: Freshness,
    ) -> Result<Arc<Package>, Cause> {
        let reader = &self.reader(Repository::of_chart(url, name)?, &request.access).await?;
        let id = anew_if_absent(freshness, |freshness| self.version(reader, version.trim(), freshness)).await?;
        self.package(reader, id, request.verify.as_ref(), freshness).await
    }

    async fn reader(&self, repository: Repository, access: &Access) -> Result<Reader, Cause> {
        access.expect_any(&SECRET_KEYS)?;
        Ok(Reader { login: self.login(&repository, access).await?, repository, access: access.clone() })
    }

    /// Shared files are read each time, as whatever renews a login tells nobody.
    async fn login(&self, repository: &Repository, access: &Access) -> Result<Option<Login>, Cause> {
        if let Some(header) = access.authorization()? {
            let is_token = access.text("bearerToken").is_some();
            return Ok(Some(if is_token { Login::Bearer(header) } else { Login::Basic(header) }));
        }
        let own = docker_config::login(access.text(DOCKER_CONFIG).unwrap_or_default(), repository);
        let own = own.map_err(|problem| Cause::BadCredentials(format!("{DOCKER_CONFIG} is not valid ({problem})")))?;
        if own.is_some() {
            return Ok(own);
        }
        for path in &self.configs {
            let found = match tokio::fs::read_to_string(path).await {
                Ok(config) => docker_config::shared_login(&config, repository, access.plain_http),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                Err(error) => Err(error.to_string()),
            };
            let found = found.map_err(|problem| Fault::BadConfig { place: path.display().to_string(), problem })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    async fn session(&self, reader: &Reader) -> Result<Arc<Session>, Cause> {
        let Reader { repository, access, login } = reader.clone();
        let plain_http = access.plain_http;
        let clients = self.clients.get(access.clone(), FOR_EVER, |_| blocking(move || Clients::new(&access))).await?;
        let open = |_| async move { Session::new(clients, repository, plain_http, login).map(Arc::new) };
        self.sessions.get(reader.clone(), FOR_EVER, open).await
    }

    /// An exact version that is a tag needs no list, which some logins may not read.
    async fn version(&self, reader: &Reader, wanted: &str, freshness: Freshness) -> Result<ContentId, Cause> {
        if let Some(tag) = reference::tag(wanted).filter(|tag| tags::version(tag).is_some()) {
            match self.tag(reader, &tag, freshness).await? {
                Some(id) => return Ok(id),
                // As a range, it would admit any other build.
                None if tag.contains('_') => return Err(Fault::NoSuchTag(tag).into()),
                None => {}
            }
        }
        let range = Range::parse(wanted).ok_or_else(|| Cause::BadRange(wanted.to_owned()))?;
        let session = self.session(reader).await?;
        let ask = |_| async move { session.tags().await.map(Arc::from) };
        let listed = self.tag_lists.get(reader.clone(), freshness, ask).await?;
        self.existing_tag(reader, tags::highest(&listed, &range)?, freshness).await
    }

    async fn existing_tag(&self, reader: &Reader, tag: &str, freshness: Freshness) -> Result<ContentId, Cause> {
        self.tag(reader, tag, freshness).await?.ok_or_else(|| Fault::NoSuchTag(tag.to_owned()).into())
    }

    async fn tag(&self, reader: &Reader, tag: &str, freshness: Freshness) -> Result<Option<ContentId>, Cause> {
        let (session, tag) = (self.session(reader).await?, tag.to_owned());
        self.tags.get((reader.clone(), tag.clone()), freshness, |_| async move { session.resolve(&tag).await }).await
    }

    async fn package(
        &self,
        reader: &Reader,
        id: ContentId,
        verify: Option<&Verify>,
        freshness: Freshness,
    ) -> Result<Arc<Package>, Cause> {
        let session = self.session(reader).await?;
        let asked = Arc::clone(&session);
        let read = |_| async move { Ok(asked.manifest(id).await?.chart()?) };
        let layers = self.manifests.get((reader.clone(), id), FOR_EVER, read).await?;

        let (asked, folder) = (Arc::clone(&session), self.folder.clone());
        let download = |_| async move { asked.package(layers.archive, &folder).await.map(Arc::new) };
        let package = self.packages.get((reader.clone(), layers.archive), FOR_EVER, download).await?;

        if let Some(verify) = verify {
            let check = |_| check_signature(session, id, layers, Arc::clone(&package), verify.clone());
            // An OpenPGP key expires, and a cosign key does not.
            let max_age = if matches!(verify, Verify::Cosign(_)) { Duration::MAX } else { freshness.max_age };
            self.verified.get((reader.clone(), id, verify.clone()), Freshness { max_age, ..freshness }, check).await?;
        }
        Ok(package)
    }
}

async fn check_signature(
    session: Arc<Session>,
    id: ContentId,
    layers: ChartLayers,
    package: Arc<Package>,
    verify: Verify,
) -> Result<(), Cause> {
    match verify {
        Verify::Cosign(keys) => signatures::verify(&session, id, &cosign::Keys::read(&keys)?).await,
        Verify::Provenance(keys) => {
            let file = session.small_blob(layers.provenance.ok_or(Fault::NoProvenance)?).await?;
            blocking(move || provenance::verify(&package, &file, &keys)).await
        }
    }
}

/// What is remembered may predate a push.
async fn anew_if_absent<F: Future<Output = Result<ContentId, Cause>>>(
    freshness: Freshness,
    find: impl Fn(Freshness) -> F,
) -> Result<ContentId, Cause> {
    let began = Instant::now();
    match find(freshness).await {
        Err(Cause::NoSuchVersion(_) | Cause::Oci(Fault::NoSuchTag(_))) => {
            find(Freshness { not_before: Some(began), ..freshness }).await
        }
        result => result,
    }
}
