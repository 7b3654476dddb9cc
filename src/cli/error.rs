//! What ends a command with exit code 1.

use std::io;

use super::input;
use crate::{
    chart,
    cluster::{self, Address},
    controller, helm, inputs,
    manifest::mask::Masker,
    rollout,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the kubeconfig: {0}; name one with --kubeconfig")]
    Kubeconfig(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot make a folder for the chart cache: {0}; set TMPDIR to a writable one")]
    CacheFolder(io::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    #[error("there is no {0}; `landfall status -A` lists those that exist")]
    NotFound(Address),
    #[error("the cluster has no HelmRelease CRD; install it with `landfall crd | kubectl apply -f -`")]
    NoCrd,
    #[error("the cluster holds a HelmRelease that this version cannot read: {0}; upgrade landfall")]
    UnknownShape(serde_json::Error),
    #[error("{0} is not in the input, and `render` reads no cluster; add it with -f")]
    NotInInput(String),
    #[error("the name must fit exactly one HelmRelease of the input, which holds {}", .0.join(", "))]
    NotOne(Vec<String>),
    #[error("{address}: {cause}")]
    About { address: Address, cause: Box<Self> },
    #[error("{0}")]
    Masked(String),
    #[error("{} cannot be planned or would be refused; see above", rollout::summarise(.0, ", "))]
    Unplanned(Vec<String>),
    #[error("the operator has not seen the latest change of {0}; try again once it has")]
    Unobserved(Address),
    #[error("no plan of {0} waits for approval")]
    NothingWaits(Address),
    #[error("this is not plan {waiting}, which {address} waits for; run `landfall reconcile`, then approve again")]
    OtherPlan { address: Address, waiting: String },
    #[error("there is no terminal to ask on; pass --yes to approve this plan")]
    NoTerminal,
    #[error("the plan was not approved")]
    Declined,
    #[error("{0} is suspended, so its source was not asked; run `landfall resume`")]
    Suspended(Address),
    #[error("{0} has not landed")]
    NotReady(Address),
    #[error("gave up on {address} after {after}: {cause}; check that the operator runs, or raise --timeout")]
    TimedOut { address: Address, after: String, cause: String },
    #[error(transparent)]
    Target(#[from] crate::inputs::TargetError),
    #[error(transparent)]
    Source(#[from] crate::inputs::SourceError),
    #[error(transparent)]
    Input(#[from] input::Error),
    #[error(transparent)]
    Values(#[from] inputs::ValuesError),
    #[error(transparent)]
    Api(#[from] cluster::Error),
    #[error(transparent)]
    Chart(#[from] chart::Error),
    #[error(transparent)]
    Helm(#[from] helm::ContractError),
    #[error(transparent)]
    Import(#[from] super::import::Error),
    #[error(transparent)]
    Operator(#[from] controller::Error),
}

impl Error {
    /// Helm and the API server may quote values, so their errors enter only this way.
    pub fn masked(error: &rollout::Error, masker: &Masker) -> Self {
        Self::Masked(masker.mask(&error.to_string()))
    }
}
