//! The flags that every command takes, and what they lead to.

use std::path::PathBuf;

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use tempfile::TempDir;

use super::Error;
use crate::{chart::Charts, cluster::Cluster, helm::Helm};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The helm program that renders charts
    #[arg(long, global = true, value_name = "PATH", default_value = "helm")]
    helm: PathBuf,
}

fn unusable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Kubeconfig(Box::new(error))
}

impl Common {
    /// Reads the kubeconfig, and contacts nobody.
    pub async fn config(&self) -> Result<Config, Error> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path).map_err(unusable)?, &options)
                .await
                .map_err(unusable)?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await.map_err(unusable)?,
            None => Config::infer().await.map_err(unusable)?,
        };
        Ok(config)
    }

    pub async fn cluster(&self) -> Result<Cluster, Error> {
        Cluster::connect(self.config().await?).map_err(unusable)
    }

    pub async fn helm(&self) -> Result<Helm, Error> {
        Ok(Helm::start(&self.helm).await?)
    }

    /// The cache lasts as long as the folder is kept.
    pub fn charts() -> Result<(Charts, TempDir), Error> {
        let folder = TempDir::with_prefix("landfall-charts-").map_err(Error::CacheFolder)?;
        Ok((Charts::new(folder.path().to_owned())?, folder))
    }
}
