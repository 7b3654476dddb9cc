//! End-to-end tests: the real binary on a real control plane. They are one program so that they can share it.

mod support;
mod testbed;
