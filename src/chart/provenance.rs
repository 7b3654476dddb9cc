//! Helm's provenance files. GnuPG's `gpgv` checks the signature, and only the text that it vouches for is read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use data_encoding::HEXLOWER;

use super::error::Cause;
use super::package::Package;
use super::{MIB, SecretData};
use crate::yaml;

pub const MAX_PROVENANCE_MIB: u64 = 1;
const ARMOR_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// Passes if `prov` lists the package's digest and is signed by a key in any value of `keys`. It blocks briefly.
pub fn verify(package: &Package, prov: &[u8], keys: &SecretData) -> Result<(), Cause> {
    let folder = tempfile::tempdir().map_err(Cause::disk)?;
    fs::write(folder.path().join("keys.gpg"), keyring(keys)?).map_err(Cause::disk)?;
    fs::write(folder.path().join("chart.prov"), prov).map_err(Cause::disk)?;
    let (signed, status) = run_gpgv(folder.path())
        .map_err(|error| Cause::Local(format!("cannot run GnuPG's gpgv, which checks provenance: {error}")))?;
    let said = |word| status.lines().any(|line| line.split(' ').take(2).eq(["[GNUPG:]", word]));
    let problem = match signed {
        _ if said("REVKEYSIG") => "the key that signed it is revoked",
        _ if said("EXPKEYSIG") => "the key that signed it has expired",
        Some(text) if said("GOODSIG") && lists(&text, package) => return Ok(()),
        Some(_) if said("GOODSIG") => "the archive is not the one that was signed",
        _ if said("BADSIG") => "the provenance file was changed after it was signed",
        _ if said("NO_PUBKEY") => "it is signed by a key that is not in the Secret",
        _ => "the provenance file holds no valid signature",
    };
    Err(Cause::BadProvenance(problem.to_owned()))
}

/// Gives the signed text if gpgv accepts it, and gpgv's status lines.
fn run_gpgv(folder: &Path) -> io::Result<(Option<String>, String)> {
    let mut child = Command::new("gpgv")
        .args(["--homedir", ".", "--keyring", "./keys.gpg", "--status-fd", "2", "--output", "-", "chart.prov"])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(File::create(folder.join("status"))?)
        .spawn()?;
    // A signature may hold compressed data, which takes any time to read.
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, Resource, Rlimit, prlimit};
        prlimit(Some(Pid::from_child(&child)), Resource::Cpu, Rlimit { current: Some(10), maximum: Some(10) }).ok();
    }
    // Past the limit the pipe is closed, which makes gpgv fail.
    let mut signed = String::new();
    let read = child.stdout.take().map(|output| output.take(MAX_PROVENANCE_MIB * MIB).read_to_string(&mut signed));
    let is_accepted = child.wait()?.success() && matches!(read, Some(Ok(_)));
    let mut status = Vec::new();
    File::open(folder.join("status"))?.take(MIB).read_to_end(&mut status)?;
    Ok((is_accepted.then_some(signed), String::from_utf8_lossy(&status).into_owned()))
}

/// The signed text is Chart.yaml, a line of three dots, and the digests of files.
fn lists(signed: &str, package: &Package) -> bool {
    let digest = format!("sha256:{}", HEXLOWER.encode(&package.sha256));
    let sums = signed.replace("\r\n", "\n").rsplit_once("\n...\n").and_then(|(_, sums)| yaml::parse(sums).ok());
    sums.is_some_and(|sums| sums["files"].as_object().is_some_and(|files| files.values().any(|sum| *sum == digest)))
}

/// One binary keyring, the only kind that gpgv reads. Values that hold no public key are passed over.
fn keyring(keys: &SecretData) -> Result<Vec<u8>, Cause> {
    let mut ring = Vec::new();
    for (name, value) in &keys.0 {
        // The three spellings of the packet that starts a public key.
        if matches!(value.first(), Some(0x98 | 0x99 | 0xC6)) {
            ring.extend(value);
            continue;
        }
        for block in str::from_utf8(value).unwrap_or_default().split(ARMOR_START).skip(1) {
            let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with("-----"));
            let is_header_or_checksum = |line: &str| line.contains(':') || (line.starts_with('=') && line.len() == 5);
            let body: String = lines.filter(|line| !is_header_or_checksum(line)).collect();
            let damaged = |_| Cause::BadProvenance(format!("the key block in the Secret's {name} is damaged"));
            ring.extend(BASE64_STANDARD.decode(body).map_err(damaged)?);
        }
    }
    if ring.is_empty() {
        return Err(Cause::BadProvenance("the Secret holds no public key as `gpg --export` writes it".to_owned()));
    }
    Ok(ring)
}
