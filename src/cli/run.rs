//! `landfall run`.

use std::{io::IsTerminal, net::SocketAddr};

use tracing_subscriber::EnvFilter;

use super::{Common, Error};
use crate::controller::{self, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Serve only the HelmReleases of this namespace; may be repeated [default: all]
    #[arg(long, short, value_name = "NAME")]
    namespace: Vec<String>,
}

pub async fn run(common: &Common, arguments: Arguments) -> Result<(), Error> {
    let filter = EnvFilter::try_from_env("LANDFALL_LOG").unwrap_or_else(|_| EnvFilter::new("landfall=info"));
    let stderr = std::io::stderr;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal())
        .with_target(false)
        .init();

    let helm = common.helm().await?;
    let (charts, _folder) = common.operator_charts()?;
    let options = Options { listen: arguments.listen, namespaces: arguments.namespace };
    Ok(controller::run(common.cluster().await?, charts, helm, options).await?)
}
