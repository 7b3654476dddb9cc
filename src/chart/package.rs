//! A packaged chart as it was published, before it is unpacked.

use std::fs::File;

use tempfile::TempPath;

use super::error::Cause;

/// The least that a cache entry counts for, which bounds their number.
pub const MIN_ENTRY_BYTES: u64 = 16 << 10;

/// Stays on disk for as long as this value lives.
pub struct Package {
    path: TempPath,
    pub sha256: [u8; 32],
    pub bytes: u64,
}

impl Package {
    pub fn new(path: TempPath, sha256: [u8; 32]) -> Result<Self, Cause> {
        Ok(Self { bytes: std::fs::metadata(&path).map_err(Cause::disk)?.len(), path, sha256 })
    }

    pub fn open(&self) -> Result<File, Cause> {
        File::open(&self.path).map_err(Cause::disk)
    }
}
