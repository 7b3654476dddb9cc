//! `landfall status`.

mod logs;
mod observe;
mod view;
mod watch;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::json;
pub use view::{headline, outline};
pub use watch::Patience;

use super::{
    Common, Error,
    select::{self, Namespace},
    terminal::Format,
};
use crate::api::{self, HelmRelease};

#[derive(clap::Args)]
pub struct Arguments {
    /// The HelmRelease [default: a list of all in the namespace]
    name: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
    /// List the HelmReleases of all namespaces
    #[arg(long, short = 'A', conflicts_with = "name")]
    all_namespaces: bool,
    /// Follow the rollout. Exit with 0 once it has landed, and with 1 if it fails or is held
    #[arg(long, short, requires = "name", conflicts_with = "output")]
    watch: bool,
    /// How long to watch [default: no limit]
    #[arg(long, value_name = "DURATION", requires = "watch", value_parser = duration)]
    timeout: Option<api::Duration>,
    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub fn duration(text: &str) -> Result<api::Duration, String> {
    api::Duration::try_from(text.to_owned()).map_err(|error| error.to_string())
}

/// The Ready condition, unless the spec has changed or a reconcile was asked for since it was written.
pub fn current_ready(resource: &HelmRelease) -> Option<&Condition> {
    let status = resource.status.as_ref()?;
    let request = resource.annotation(api::RECONCILE_ANNOTATION);
    let is_handled = request.is_none() || request == status.last_handled_reconcile.as_deref();
    status.ready().filter(|ready| is_handled && ready.observed_generation == Some(resource.generation()))
}

pub async fn run(common: &Common, arguments: Arguments) -> Result<(), Error> {
    let cluster = common.cluster().await?;
    let Some(name) = &arguments.name else {
        let namespace =
            if arguments.all_namespaces { String::new() } else { arguments.namespace.or_default_of(&cluster) };
        let resources = select::list(&cluster, &namespace).await?;
        let summaries: Vec<_> = resources.iter().map(observe::Summary::of).collect();
        return arguments.output.write(&json!({"releases": summaries}), || view::list(&resources));
    };
    let address = arguments.namespace.address(&cluster, name);
    if arguments.watch {
        return watch::follow(&cluster, &address, arguments.timeout).await;
    }
    let resource = select::get(&cluster, &address).await?;
    let mut observer = observe::Observer::new(&cluster, &resource).await?;
    let mut seen = observer.look(&resource).await?;
    seen.logs = observer.logs().await;
    arguments.output.write(&seen, || view::full(&resource, &seen))
}
