//! End-to-end tests: the real binary on a real control plane. They are one program so that they can share it.

mod adoption;
mod approval;
mod bad_input;
mod cli;
mod cli_files;
mod deletion;
mod helm_cli;
mod hooks;
mod import;
mod import_flux;
mod import_terraform;
mod interference;
mod lifecycle;
mod masking;
mod oci;
mod oci_signatures;
mod ownership;
mod patches;
mod recovery;
mod rendering;
mod sharing;
mod sources;
mod support;
mod testbed;
mod validation;
mod values;
