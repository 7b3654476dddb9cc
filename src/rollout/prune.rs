//! Deletes the objects that a release no longer has.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    place::{self, Placed},
    run::{Halt, Rollout},
    side_by_side, summarise,
};
use crate::{
    cluster::{Address, Purpose},
    manifest::{self, order, ownership},
};

/// The words for an object that is being deleted.
pub fn lingers(address: &Address, live: &Value) -> String {
    let finalizers: Vec<_> = manifest::items(live, "/metadata/finalizers").iter().filter_map(Value::as_str).collect();
    match finalizers.as_slice() {
        [] => format!("{address} to be deleted"),
        names => format!("{address} to be deleted, which finalizer {} holds up", names.join(", ")),
    }
}

/// What became of a set of objects.
#[derive(Default)]
struct Swept {
    deleted: Vec<Address>,
    kept: Vec<String>,
}

impl Rollout<'_> {
    pub(super) async fn prune(&mut self) -> Result<(), Halt> {
        let earlier = self.history.live().split_last().map_or(&[][..], |(_, earlier)| earlier);
        let mut old = self.scope.objects_of(earlier).await?;
        if old.is_empty() {
            return Ok(());
        }
        let objects = self.objects().await?.to_vec();
        let current: HashSet<_> = self.scope.place_old(objects).await?.iter().map(|one| one.address.id()).collect();
        old.retain(|one| !current.contains(&one.address.id()));
        if !old.is_empty() {
            self.confirm_newest().await?;
            let swept = self.sweep(old).await?;
            self.report_kept(&swept.kept);
        }
        Ok(())
    }

    /// Custom resources go first, and wholly, while their controllers can still finalize them.
    pub(super) async fn remove(&mut self) -> Result<(), Halt> {
        self.confirm_newest().await?;
        let all = self.scope.objects_of(self.history.live()).await?;
        let (custom, rest) = all.into_iter().partition(|one| order::is_custom(one.object.kind()));
        let mut kept = Vec::new();
        for objects in [custom, rest] {
            let swept = self.sweep(objects).await?;
            kept.extend(swept.kept);
            let lingering = self.lingering(swept.deleted).await?;
            self.watcher
                .listen(Purpose::Rollout, lingering.iter().map(|(address, _)| address.clone()).collect::<Vec<_>>())
                .await;
            let lingering = self.lingering(lingering.into_iter().map(|(address, _)| address).collect()).await?;
            if !lingering.is_empty() {
                let lines: Vec<_> = lingering.iter().map(|(address, live)| lingers(address, live)).collect();
                return Err(Halt::watch(summarise(&lines, "; ")));
            }
        }
        self.report_kept(&kept);
        Ok(())
    }

    async fn lingering(&self, addresses: Vec<Address>) -> Result<Vec<(Address, Value)>, Halt> {
        let found =
            side_by_side(addresses.iter().map(|address| self.scope.cluster.get::<Value>(address)).collect()).await;
        let mut lingering = Vec::new();
        for (address, live) in addresses.into_iter().zip(found) {
            // The namespace of the records goes last, as it takes them along.
            let holds_records = address.is("", "Namespace") && address.name == self.scope.storage_namespace;
            lingering.extend(
                live?.filter(|live| manifest::is_terminating(live) && !holds_records).map(|live| (address, live)),
            );
        }
        Ok(lingering)
    }

    async fn sweep(&self, objects: Vec<Placed>) -> Result<Swept, Halt> {
        let mut swept = Swept::default();
        for group in place::by_kind(objects, |one| one.object.kind()).into_iter().rev() {
            let results = side_by_side(group.iter().map(|one| self.delete_unless_spared(one)).collect()).await;
            for (Placed { address, .. }, result) in group.into_iter().zip(results) {
                match result? {
                    Some(spared) => swept.kept.push(format!("{address} ({spared})")),
                    None => swept.deleted.push(address),
                }
            }
        }
        Ok(swept)
    }

    async fn delete_unless_spared(
        &self,
        Placed { object, address }: &Placed,
    ) -> Result<Option<ownership::Spared>, Halt> {
        let Some(live) = self.scope.cluster.get::<Value>(address).await? else { return Ok(None) };
        let spared =
            ownership::spared(&address.id(), &object.body, &live, &self.scope.release, &self.scope.spec.allow_delete);
        if spared.is_none() && !manifest::is_terminating(&live) {
            self.scope.cluster.delete(address, manifest::uid(&live)).await?;
        }
        Ok(spared)
    }

    /// An Event holds 1 kB, so a long list takes several.
    fn report_kept(&self, kept: &[String]) {
        for some in kept.chunks(6) {
            self.scope.inform("ObjectsKept", &format!("left in place: {}", some.join(", ")));
        }
    }
}
