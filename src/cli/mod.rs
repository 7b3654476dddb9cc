//! The command line.

mod connect;
mod error;
mod run;

use std::{io::Write, process::ExitCode};

use clap::{Parser, Subcommand};
use connect::Common;
use error::Error;

/// A Kubernetes operator for Helm releases. Nothing is marked applied until it has landed.
#[derive(Parser)]
#[command(name = "landfall", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator
    Run(run::Arguments),
    /// Print the HelmRelease CRD
    Crd,
}

pub async fn main() -> ExitCode {
    let Arguments { command, common } = Arguments::parse();
    let result = match command {
        Command::Run(arguments) => run::run(&common, arguments).await,
        Command::Crd => print(&crate::yaml::to_string(&crate::api::crd::definition())),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), Error> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::Output(error)),
        _ => Ok(()),
    }
}
