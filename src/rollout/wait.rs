//! Checks whether everything that was applied is ready.

use serde_json::Value;

use super::{
    run::{Halt, Rollout},
    side_by_side, summarise,
};
use crate::{
    cluster::{self, Address, Purpose},
    manifest::readiness::{self, Readiness},
    release::Stage,
};

impl Rollout<'_> {
    pub(super) async fn wait(&mut self) -> Result<(), Halt> {
        if self.cursor.awaited.is_none() {
            let objects = self.objects().await?.to_vec();
            self.cursor.awaited =
                Some(self.scope.place_old(objects).await?.into_iter().map(|one| one.address).collect());
        }
        let mut awaited = self.cursor.awaited.clone().unwrap_or_default();
        awaited.retain(|address| !self.progress.finished.contains(&address.to_string()));
        self.watcher.listen(Purpose::Rollout, awaited.clone()).await;

        let mut unready = Vec::new();
        let mut finished = Vec::new();
        let states = side_by_side(awaited.iter().map(|address| self.state(address)).collect()).await;
        for (address, state) in awaited.iter().zip(states) {
            let Some(live) = state.map_err(super::Error::Api)? else {
                self.cursor.done = Some(Stage::PreHooks);
                return Err(Halt::poll(format!("{address}: it was deleted, and is applied again")));
            };
            match readiness::of(&live) {
                Readiness::Ready if address.is("batch", "Job") && live["spec"]["suspend"] != true => {
                    finished.push(address.to_string());
                }
                Readiness::Ready => {}
                Readiness::Waiting(cause) => unready.push((address, live, cause)),
                Readiness::Failed(cause) => return Err(Halt::Fail(self.explain(address, &live, &cause).await?)),
            }
        }
        if !finished.is_empty() {
            self.progress.finished.extend(finished);
            self.save_progress().await?;
        }
        let lines =
            side_by_side(unready.iter().map(|(address, live, cause)| self.explain(address, live, cause)).collect())
                .await;
        let lines = lines.into_iter().collect::<Result<Vec<_>, _>>().map_err(super::Error::Api)?;
        if lines.is_empty() { Ok(()) } else { Err(Halt::watch(summarise(&lines, "; "))) }
    }

    /// The live object, or the last state of a Job that finished and deleted itself.
    async fn state(&self, address: &Address) -> Result<Option<Value>, cluster::Error> {
        match self.scope.cluster.get(address).await? {
            None if address.is("batch", "Job") => {
                let is_this_run = |last: &Value| !self.progress.replace.contains(crate::manifest::uid(last));
                let last = self.watcher.last_state(address, is_this_run).await;
                Ok(last.filter(|last| !matches!(readiness::of(last), Readiness::Waiting(_))))
            }
            live => Ok(live),
        }
    }
}
