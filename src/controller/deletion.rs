//! The pass over a HelmRelease that is being deleted.

use super::{
    outcome::{Next, Outcome},
    pass::{Flow, Pass},
    resource,
};
use crate::{
    api::{DeletionPolicy, Reason},
    cluster::Purpose,
    release::{History, RecordStatus},
    review::rivals,
    rollout::{self, Removal, Rollout},
};

impl Pass<'_> {
    /// Returns once the finalizer is removed.
    pub async fn finalize(&mut self) -> Flow<()> {
        if !resource::has_finalizer(&self.resource) {
            return Ok(());
        }
        let context = self.context;
        let _turn = context.turns.take(&self.scope.release).await;
        self.watcher.listen(Purpose::Inputs, [self.scope.store.topic()]).await;
        let mut history = self.scope.store.history().await?;
        // Deleting the CRD deletes every HelmRelease, and nobody means that to uninstall them all.
        if history.owner() == Some(&self.scope.owner) && !resource::is_crd_terminating(&context.cluster).await? {
            context.lanes.run(Box::pin(self.let_go(&mut history))).await?;
        }
        self.publish_notes().await;
        Ok(resource::set_finalizer(&context.cluster, &mut self.resource, false).await?)
    }

    async fn let_go(&mut self, history: &mut History) -> Flow<()> {
        let is_fluxs = rivals::flux(&self.scope, None, &rivals::flux_peers(&self.scope).await?).await?.is_some();
        let spec = &self.resource.spec;
        let release = self.scope.release.clone();
        let Some(newest) = history.newest() else { return Ok(()) };
        // `helm upgrade` copies the owner to its revision; `helm install --replace` starts someone else's release.
        let is_not_ours = is_fluxs || newest.owner.is_none() || newest.status == RecordStatus::Uninstalled;
        if spec.deletion_policy == Some(DeletionPolicy::Orphan) || spec.is_suspended() || is_not_ours {
            rollout::orphan(&self.scope, history).await?;
            self.scope.inform("Orphaned", &format!("release {release} is left as it is"));
            return Ok(());
        }
        if newest.status.is_pending()
            && newest.stamp.is_some()
            && let Some(waiting) = self.cut_short(history, "the HelmRelease was deleted").await?
        {
            return Err(waiting);
        }

        let hurry = self.is_asked_to_reconcile();
        let Some(rollout) = Rollout::new(&self.scope, &self.watcher, history, &mut self.memory.cursor, None) else {
            return Ok(());
        };
        match rollout.uninstall(hurry).await? {
            Removal::Done => self.scope.inform("Uninstalled", &format!("release {release} is uninstalled")),
            Removal::Waiting(waiting) => return Err(Outcome::waiting("The uninstall", waiting)),
            Removal::Failed(failure) => {
                let message = format!("{}; mend that, or set deletionPolicy to Orphan to give up", failure.message);
                return Err(Outcome::failing(Reason::UninstallFailed, message, Next::Watch(failure.until)));
            }
        }
        Ok(())
    }
}
