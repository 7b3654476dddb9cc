//! What ends a command with exit code 1.

use std::io;

use crate::{chart, controller, helm};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the kubeconfig: {0}; name one with --kubeconfig")]
    Kubeconfig(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot make a folder for the chart cache: {0}; set TMPDIR to a writable one")]
    CacheFolder(io::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    #[error(transparent)]
    Chart(#[from] chart::Error),
    #[error(transparent)]
    Helm(#[from] helm::ContractError),
    #[error(transparent)]
    Operator(#[from] controller::Error),
}
