//! Runs git for one remote, with nothing from this machine's users or configuration, and within limits.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::Error;
use super::remote::{Remote, Transport};
use crate::chart::error::Cause;
use crate::chart::{Access, MIB};

const TIME_LIMIT: Duration = Duration::from_mins(5);
const MAX_DOWNLOAD_MIB: u64 = 256;
const MAX_OUTPUT_MIB: u64 = 32;
const SIZE_CHECK_PERIOD: Duration = Duration::from_millis(100);
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const PROXY_VARIABLES: [&str; 4] = ["https_proxy", "http_proxy", "all_proxy", "no_proxy"];
/// A shell reads this, so it holds nothing variable. The files are in the session's folder.
const SSH_COMMAND: &str = "ssh -F /dev/null -i identity -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes \
    -o PreferredAuthentications=publickey -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts \
    -o GlobalKnownHostsFile=/dev/null -o UpdateHostKeys=no -o ConnectTimeout=20 -o ServerAliveInterval=10";

/// Its private folder holds the keys and the repository, and goes with it.
pub struct Session {
    folder: TempDir,
    url: String,
    environment: Vec<(String, OsString)>,
    settings: Vec<(&'static str, String)>,
}

impl Session {
    pub fn new(remote: &Remote, access: &Access, cache: &Path) -> Result<Self, Cause> {
        let folder =
            tempfile::Builder::new().prefix("git-").permissions(Permissions::from_mode(0o700)).tempdir_in(cache);
        let mut session = Self {
            folder: folder.map_err(Cause::disk)?,
            url: remote.url.clone(),
            environment: Vec::new(),
            settings: [("fetch.unpackLimit", "1"), ("maintenance.auto", "false"), ("core.fsync", "none")]
                .map(|(key, value)| (key, value.to_owned()))
                .into(),
        };
        session.set("PATH", search_path());
        session.set("GIT_DIR", session.folder.path().join("repository"));
        session.set("GIT_CONFIG_GLOBAL", "/dev/null");
        for (name, value) in [("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")] {
            session.set(name, value);
        }
        // Without it, curl would look for .netrc in the account's home.
        session.set("HOME", session.folder.path().to_owned());
        match remote.transport {
            Transport::Ssh => session.use_ssh(access)?,
            Transport::Https => session.use_http(access, "https")?,
            Transport::Http => session.use_http(access, "http:https")?,
        }
        Ok(session)
    }

    fn use_ssh(&mut self, access: &Access) -> Result<(), Cause> {
        let identity = access.text("identity").or_else(|| access.text("ssh-privatekey"));
        let (identity, hosts) = identity.zip(access.text("known_hosts")).ok_or(Error::NoSshKeys)?;
        require("ssh")?;
        self.write("identity", identity)?;
        self.write("known_hosts", hosts)?;
        self.set("GIT_ALLOW_PROTOCOL", "ssh");
        self.set("GIT_SSH_COMMAND", SSH_COMMAND);
        self.set("GIT_SSH_VARIANT", "ssh");
        Ok(())
    }

    fn use_http(&mut self, access: &Access, protocols: &str) -> Result<(), Cause> {
        access.expect_any(&[
            "username",
            "password",
            "bearerToken",
            "ca.crt",
            "tls.crt",
            "tls.key",
            ".dockerconfigjson",
        ])?;
        // Names what is wrong with a certificate, as git would not.
        drop(access.client_builder()?);
        let authorization = access.authorization()?;
        let is_private = authorization.is_some() || access.text("tls.crt").is_some();
        if let Some(value) = authorization {
            self.settings
                .push(("http.extraHeader", format!("Authorization: {}", String::from_utf8_lossy(value.as_bytes()))));
        }
        // After a redirect, git would show its headers and its certificate to the new host.
        self.settings.push(("http.followRedirects", if is_private { "false" } else { "initial" }.to_owned()));
        self.set("GIT_ALLOW_PROTOCOL", protocols);
        self.set("GIT_HTTP_LOW_SPEED_LIMIT", "1");
        self.set("GIT_HTTP_LOW_SPEED_TIME", "60");
        for name in PROXY_VARIABLES {
            if let Some(value) = std::env::var_os(name.to_ascii_uppercase()).or_else(|| std::env::var_os(name)) {
                self.set(name, value);
            }
        }
        if let Some(bundle) = std::env::var_os("SSL_CERT_FILE") {
            self.set("GIT_SSL_CAINFO", bundle);
        }
        for (key, variable) in [("ca.crt", "GIT_SSL_CAINFO"), ("tls.crt", "GIT_SSL_CERT"), ("tls.key", "GIT_SSL_KEY")] {
            if let Some(text) = access.text(key) {
                self.write(key, text)?;
                self.set(variable, self.folder.path().join(key));
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.push((name.to_owned(), value.into()));
    }

    /// OpenSSH reads a key only if it is private, has Unix line ends and ends in one.
    fn write(&self, name: &str, text: &str) -> Result<(), Cause> {
        let file = fs::File::options().write(true).create_new(true).mode(0o600).open(self.folder.path().join(name));
        let text = text.trim_start_matches('\u{FEFF}').trim().replace("\r\n", "\n");
        file.and_then(|mut file| writeln!(file, "{text}")).map_err(Cause::disk)
    }

    /// What git printed.
    /// Keeps a commit's .gitattributes from making its files larger than the blobs that were counted.
    pub fn disable_expansion(&self) -> Result<(), Cause> {
        let info = self.folder.path().join("repository/info");
        let attributes = "* -ident -filter -working-tree-encoding\n";
        std::fs::create_dir_all(&info)
            .and_then(|()| std::fs::write(info.join("attributes"), attributes))
            .map_err(Cause::disk)
    }

    pub async fn run(&self, args: &[&str]) -> Result<String, Cause> {
        self.run_in(None, args).await
    }

    pub async fn run_in(&self, work_tree: Option<&Path>, args: &[&str]) -> Result<String, Cause> {
        let mut command = Command::new(require("git")?);
        command.args(args).current_dir(self.folder.path()).env_clear().envs(self.environment.iter().cloned());
        command.envs(work_tree.map(|path| ("GIT_WORK_TREE", path)));
        // Settings go by the environment, which other users cannot read, as they can a command line.
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let broken = |error| Cause::Local(format!("cannot run git: {error}"));
        let mut group = Group(command.spawn().map_err(broken)?);

        let (stdout, stderr) = (group.0.stdout.take(), group.0.stderr.take());
        let finish = async {
            let (stdout, stderr) = tokio::try_join!(drain(stdout), drain(stderr))?;
            if group.0.wait().await.map_err(broken)?.success() {
                Ok(stdout)
            } else {
                Err(super::failure(&self.url, &stderr))
            }
        };
        tokio::select! {
            result = finish => result,
            () = self.outgrown() => Err(Cause::TooLarge { url: self.url.clone(), limit_mib: MAX_DOWNLOAD_MIB }),
            () = tokio::time::sleep(TIME_LIMIT) => {
                let reason = format!("git passed its limit of {} s", TIME_LIMIT.as_secs());
                Err(Cause::Unreachable { url: self.url.clone(), reason })
            }
        }
    }

    /// Returns if the download passes its limit. Git has no setting for that.
    async fn outgrown(&self) {
        let packs = self.folder.path().join("repository/objects/pack");
        let sizes =
            || fs::read_dir(&packs).into_iter().flatten().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len()));
        while sizes().sum::<u64>() <= MAX_DOWNLOAD_MIB * MIB {
            tokio::time::sleep(SIZE_CHECK_PERIOD).await;
        }
    }
}

/// Git with its helpers, which all end when this is dropped.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // A child has an id only until it is reaped, so this one cannot have passed to a stranger.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> Result<String, Cause> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_MIB * MIB + 1).read_to_end(&mut bytes).await.map_err(Cause::disk)?;
    }
    if bytes.len() as u64 > MAX_OUTPUT_MIB * MIB {
        return Err(Error::PastLimit(format!("{MAX_OUTPUT_MIB} MiB of names")).into());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn search_path() -> OsString {
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    path.push(if path.is_empty() { DEFAULT_PATH.to_owned() } else { format!(":{DEFAULT_PATH}") });
    path
}

fn require(program: &str) -> Result<std::path::PathBuf, Cause> {
    which::which_in(program, Some(search_path()), "/")
        .map_err(|_| Cause::Local(format!("the program {program} is needed for this source, and is not on the PATH")))
}
