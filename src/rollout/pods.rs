//! Looks at the pods of a workload that is not ready.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::run::Rollout;
use crate::{
    cluster::{self, Address, Purpose, Resource, Topic},
    manifest::{self, pods},
};

impl Rollout<'_> {
    /// Adds the trouble of the object's pods to `cause`, and deletes those that keep a StatefulSet from its fix.
    pub(super) async fn explain(&self, address: &Address, live: &Value, cause: &str) -> Result<String, cluster::Error> {
        let trouble = match pods::selector(live) {
            Some(labels) => {
                let topic = Topic { address: Resource::known::<Pod>().at(&address.namespace, ""), labels };
                match self.inspect(live, topic).await {
                    // Pods only explain, so a release need not have the right to them.
                    Err(error) if error.code() == Some(403) => None,
                    other => other?,
                }
            }
            None if address.is("", "Pod") => pods::trouble(live),
            None => None,
        };
        Ok(trouble.map_or_else(|| format!("{address}: {cause}"), |trouble| format!("{address}: {cause}, {trouble}")))
    }

    async fn inspect(&self, workload: &Value, topic: Topic) -> Result<Option<String>, cluster::Error> {
        self.watcher.listen(Purpose::Rollout, [topic.clone()]).await;
        let Address { resource, namespace, .. } = &topic.address;
        let found = self.scope.cluster.list(resource, namespace, &topic.labels).await?;
        for pod in pods::blocking(workload, &found, self.history.deployed().is_none()) {
            let address = resource.at(namespace, manifest::text(pod, "/metadata/name"));
            self.scope.cluster.delete(&address, manifest::uid(pod)).await?;
            self.scope.inform(
                "PodReplaced",
                &format!("deleted unready {address}, so that its StatefulSet takes the new template"),
            );
        }
        Ok(pods::trouble_of_newest(&found))
    }
}
