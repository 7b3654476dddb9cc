//! Landfall: a Kubernetes operator for Helm releases whose status can be believed.
//!
//! The crate is a binary, and has no public Rust items. `docs/architecture.md` describes the modules.

mod api;
mod chart;
mod cli;
mod cluster;
mod controller;
mod digest;
mod helm;
mod import;
mod inputs;
mod lane;
mod manifest;
mod plan;
mod release;
mod review;
mod rollout;
mod text;
mod values;
mod yaml;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    cli::main().await
}
