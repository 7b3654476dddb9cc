//! Remembers what was read from folders and from commits.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::charts::FOR_EVER;
use super::dependencies::Draft;
use super::error::Cause;
use super::folder::{self, Tree};
use super::git::{Commit, Git, Reference, Remote};
use super::memo::{Freshness, Memo};
use super::{Access, blocking};

pub struct Drafts {
    cache: PathBuf,
    git: Arc<Git>,
    of_folders: Memo<String, Arc<Draft>>,
    of_commits: Memo<(Commit, String), Arc<Draft>>,
}

impl Drafts {
    pub fn new(cache: &Path, disk_bytes: u64) -> Self {
        Self {
            cache: cache.to_owned(),
            git: Arc::new(Git::new(cache)),
            of_folders: Memo::new(disk_bytes, |draft| draft.weight()),
            of_commits: Memo::new(disk_bytes, |draft| draft.weight()),
        }
    }

    pub async fn of_folder(&self, root: Option<&Path>, path: &str, freshness: Freshness) -> Result<Arc<Draft>, Cause> {
        let (root, cache, owned) = (root.ok_or(folder::Error::NoRoot)?.to_owned(), self.cache.clone(), path.to_owned());
        let read = move || Draft::read(Tree::new(&root, "the chart root", &[])?, &owned, &cache).map(Arc::new);
        self.of_folders.get(path.to_owned(), freshness, |_| blocking(read)).await
    }

    pub async fn of_git(
        &self,
        url: &str,
        reference: Option<&str>,
        path: &str,
        access: &Access,
        freshness: Freshness,
    ) -> Result<Arc<Draft>, Cause> {
        let (remote, reference, began) = (Remote::parse(url)?, Reference::parse(reference)?, Instant::now());
        let remembered = self.git.resolve(remote.clone(), reference.clone(), access, freshness).await?;
        let failure = match self.of_commit(remembered.clone(), path).await {
            Ok(draft) => return Ok(draft),
            Err(cause) => cause,
        };
        // The remembered commit may predate the push that added or mended the chart.
        let freshness = Freshness { not_before: Some(began), ..freshness };
        let current = self.git.resolve(remote, reference, access, freshness).await?;
        if current == remembered { Err(failure) } else { self.of_commit(current, path).await }
    }

    async fn of_commit(&self, commit: Commit, path: &str) -> Result<Arc<Draft>, Cause> {
        let (git, cache, path) = (Arc::clone(&self.git), self.cache.clone(), path.trim_start_matches('/').to_owned());
        let key = (commit.clone(), path.clone());
        let read = |_| async move {
            let checkout = git.checkout(commit).await?;
            blocking(move || Draft::read(checkout.tree()?, &path, &cache).map(Arc::new)).await
        };
        self.of_commits.get(key, FOR_EVER, read).await
    }
}
