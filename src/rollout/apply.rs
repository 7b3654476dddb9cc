//! Applies the manifest: kinds in Helm's order, the objects of one kind side by side.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    place::{self, Placed},
    run::{Halt, Rollout, Sent},
    side_by_side,
};
use crate::{
    cluster::{Address, Purpose},
    manifest::{
        self, managers, order,
        readiness::{self, Readiness},
    },
};

/// How long the objects of further kinds are applied before the record is checked again.
const CONFIRM_EVERY: Duration = Duration::from_millis(100);

impl Rollout<'_> {
    pub(super) async fn apply(&mut self) -> Result<(), Halt> {
        let objects = self.objects().await?;
        self.confirm_newest().await?;
        let mut confirmed = Instant::now();
        for group in place::by_kind(objects.iter(), |object| object.kind()) {
            if confirmed.elapsed() > CONFIRM_EVERY {
                self.confirm_newest().await?;
                confirmed = Instant::now();
            }
            let mut placed = Vec::new();
            for object in group {
                let address = self.scope.locate(object).await?.ok_or_else(|| Halt::poll(place::unserved(object)))?;
                placed.push(Placed { object: object.clone(), address });
            }
            place::drop_repeats(&mut placed);
            placed.retain(|one| !self.progress.finished.contains(&one.address.to_string()));
            placed.retain(|one| !self.cursor.applied.contains_key(&one.address));
            let results = side_by_side(placed.iter().map(|one| self.apply_one(one)).collect()).await;
            let mut halt = None;
            for (one, result) in placed.into_iter().zip(results) {
                match result {
                    Ok(sent) => drop(self.cursor.applied.insert(one.address, sent)),
                    Err(stopped) => halt = halt.or(Some(stopped)),
                }
            }
            halt.map_or(Ok(()), Err)?;
        }
        let mut awaited: Vec<_> = self
            .cursor
            .applied
            .iter()
            .filter(|(_, sent)| sent.is_awaited)
            .map(|(address, _)| address.clone())
            .collect();
        awaited.sort_by_key(Address::id);
        self.cursor.awaited = Some(awaited);
        Ok(())
    }

    async fn apply_one(&self, placed: &Placed) -> Result<Sent, Halt> {
        let Placed { object, address } = placed;
        if address.is("batch", "Job") {
            self.watcher.listen(Purpose::Rollout, [address.clone()]).await;
        }
        if let Some(live) = self.scope.cluster.get::<Value>(address).await? {
            self.scope.masker().add_secret_object(&live);
            if let Some(rival) = self.scope.release.rival(&live) {
                return Err(Halt::Fail(format!("{address}{} belongs to release {rival}", object.origin())));
            }
            if manifest::is_terminating(&live) || self.progress.replace.contains(manifest::uid(&live)) {
                self.delete_and_await(address, &live).await?;
            } else if let Some(entries) = managers::migrated(&live) {
                let metadata =
                    json!({"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries});
                self.scope.cluster.merge(address, &json!({"metadata": metadata})).await?;
            }
        }
        let applied = match self.scope.cluster.apply(address, &placed.body(self.scope)).await {
            Ok(applied) => applied,
            Err(error) if error.is_transient() => return Err(error.into()),
            // Discovery can name a new kind a moment before it is served.
            Err(error) if error.code() == Some(404) && !error.cause.to_string().contains('"') => {
                return Err(Halt::poll(place::unserved(object)));
            }
            Err(error) => return Err(Halt::Fail(format!("{address}{} is refused: {}", object.origin(), error.cause))),
        };
        // A custom resource has no status until its controller has seen it.
        let can_change =
            (applied.get("status").is_some() && !address.is("", "Service")) || order::is_custom(object.kind());
        let is_awaited = can_change || readiness::of(&applied) != Readiness::Ready;
        Ok(Sent { generation: applied["metadata"]["generation"].as_i64(), is_awaited })
    }

    /// Succeeds once `live` is gone.
    pub(super) async fn delete_and_await(&self, address: &Address, live: &Value) -> Result<(), Halt> {
        if !manifest::is_terminating(live) {
            self.scope.cluster.delete(address, manifest::uid(live)).await?;
        }
        if self.scope.cluster.get::<Value>(address).await?.is_none() {
            return Ok(());
        }
        self.watcher.listen(Purpose::Rollout, [address.clone()]).await;
        match self.scope.cluster.get::<Value>(address).await? {
            Some(live) => Err(Halt::watch(super::prune::lingers(address, &live))),
            None => Ok(()),
        }
    }
}
