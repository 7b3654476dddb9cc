//! A Git repository, served by the real `git http-backend` and the real sshd.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, LOCATION, WWW_AUTHENTICATE};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::credentials::Credentials;
use crate::runtime::{Task, block_on};
use crate::server::Server;
use crate::{Program, Scratch};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A repository with a work tree, on the branch `main`.
pub struct GitRepository(Scratch);

impl GitRepository {
    pub fn create() -> Self {
        crate::tools::install();
        let repository = Self(Scratch::create());
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Commits the whole work tree, and returns the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let git = program("git", self.path()).arg("-C").arg(self.path());
        git.args(&["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args).run().trim().to_owned()
    }
}

fn program(name: &str, home: &Path) -> Program {
    Program::new(Path::new(name), home, Path::new("/dev/null")).env("PATH", PATH).env("GIT_CONFIG_NOSYSTEM", "1")
}

#[derive(Debug, Clone)]
pub struct GitRequest {
    pub has_login: bool,
    pub body: String,
}

#[derive(Default)]
struct State {
    authorization: Option<String>,
    redirect: Option<String>,
    requests: Vec<GitRequest>,
}

pub struct GitHttpServer {
    /// The repository's.
    pub url: String,
    /// The certificate to trust, as PEM.
    pub authority: String,
    state: Arc<Mutex<State>>,
    _server: Server,
}

impl GitHttpServer {
    pub fn https(repository: &GitRepository) -> Self {
        Self::start(repository, true)
    }

    pub fn http(repository: &GitRepository) -> Self {
        Self::start(repository, false)
    }

    fn start(repository: &GitRepository, tls: bool) -> Self {
        let (credentials, state) = (Credentials::generate(), Arc::<Mutex<State>>::default());
        let (shared, root) = (state.clone(), repository.path().to_owned());
        let server = Server::start(tls.then(|| credentials.acceptor()), move |request| {
            answer(shared.clone(), root.clone(), request)
        });
        let url = format!("{}://{}/charts.git", if tls { "https" } else { "http" }, server.address);
        Self { url, authority: credentials.authority.pem(), state, _server: server }
    }

    pub fn require_login(&self, user: &str, password: &str) {
        self.state.lock().authorization =
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
    }

    pub fn redirect_to(&self, other: &Self) {
        self.state.lock().redirect = Some(other.url.clone());
    }

    pub fn requests(&self) -> Vec<GitRequest> {
        self.state.lock().requests.clone()
    }

    /// How many requests had `text` in their body, such as `command=fetch`.
    pub fn count(&self, text: &str) -> usize {
        self.requests().iter().filter(|request| request.body.contains(text)).count()
    }
}

async fn answer(state: Arc<Mutex<State>>, root: PathBuf, request: Request<Incoming>) -> Option<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.ok()?.to_bytes();
    let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (login, query) = (header(AUTHORIZATION.as_str()), head.uri.query().unwrap_or_default());
    let Some(path) = head.uri.path().strip_prefix("/charts.git") else {
        return Response::builder().status(404).body(Body::empty()).ok();
    };
    {
        let mut state = state.lock();
        state.requests.push(GitRequest { has_login: !login.is_empty(), body: String::from_utf8_lossy(&body).into() });
        if let Some(url) = &state.redirect {
            return Response::builder()
                .status(301)
                .header(LOCATION, format!("{url}{path}?{query}"))
                .body(Body::empty())
                .ok();
        }
        if state.authorization.as_ref().is_some_and(|wanted| wanted != login) {
            return Response::builder().status(401).header(WWW_AUTHENTICATE, "Basic").body(Body::empty()).ok();
        }
    }
    let (input, folder) = (tempfile::NamedTempFile::new().ok()?, root.join(".git"));
    fs::write(&input, body).ok()?;
    let mut backend = tokio::process::Command::new("git");
    backend.arg("http-backend").env_clear().env("GIT_PROJECT_ROOT", folder).envs([
        ("PATH", PATH),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("REQUEST_METHOD", head.method.as_str()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let output = backend.stdin(input.reopen().ok()?).kill_on_drop(true).output().await.expect("run git").stdout;
    let end = output.windows(4).position(|window| window == b"\r\n\r\n")?;
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&output[..end]).ok()?.lines().filter_map(|line| line.split_once(": ")) {
        response = if name == "Status" { response.status(value.get(..3)?) } else { response.header(name, value) };
    }
    response.body(Body::from(output[end + 4..].to_vec())).ok()
}

/// Admits one key, and lets it run nothing but Git's commands.
pub struct GitSshServer {
    /// The repository's.
    pub url: String,
    pub identity: String,
    pub known_hosts: String,
    pub address: SocketAddr,
    _task: Task,
    _folder: Scratch,
}

impl GitSshServer {
    pub fn start(repository: &GitRepository) -> Self {
        let folder = Scratch::create();
        for key in ["host", "user"] {
            let keygen = program("ssh-keygen", folder.path()).args(&["-q", "-t", "ed25519", "-N", "", "-f"]);
            keygen.arg(folder.path().join(key)).run();
        }
        let dir = folder.path().display();
        let config = folder.write(
            "config",
            format!(
                "HostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\nStrictModes no\nAuthenticationMethods publickey\n\
                 DisableForwarding yes\nPermitUserRC no\nAcceptEnv GIT_PROTOCOL\nSetEnv HOME={dir}\n\
                 ForceCommand git shell -c \"$SSH_ORIGINAL_COMMAND\"\n"
            ),
        );
        if rustix::process::geteuid().is_root() {
            // Root's sshd needs this empty folder, which only its service would make.
            fs::create_dir_all("/run/sshd").expect("make /run/sshd");
        }
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("bind a port on 127.0.0.1");
        let address = listener.local_addr().expect("a bound socket has an address");
        let user = program("id", folder.path()).arg("-un").run();
        let read = |name| fs::read_to_string(folder.path().join(name)).expect("read a key");
        Self {
            url: format!("ssh://{}@{address}{}", user.trim(), repository.path().display()),
            identity: read("user"),
            known_hosts: format!("[127.0.0.1]:{} {}", address.port(), read("host.pub")),
            address,
            _task: Task::spawn(serve_ssh(listener, config)),
            _folder: folder,
        }
    }
}

/// Gives each connection an sshd of its own, as inetd does. So the port is never free for another to take.
async fn serve_ssh(listener: TcpListener, config: PathBuf) {
    let mut sessions = Vec::new();
    loop {
        let Ok(stream) = listener.accept().await.and_then(|(stream, _)| stream.into_std()) else { continue };
        stream.set_nonblocking(false).expect("set up a socket");
        let input = OwnedFd::from(stream.try_clone().expect("share a socket"));
        let mut sshd = tokio::process::Command::new("/usr/sbin/sshd");
        sshd.args(["-i", "-e", "-f"]).arg(&config).env_clear().kill_on_drop(true);
        sshd.stdin(input).stdout(OwnedFd::from(stream)).stderr(Stdio::null());
        sessions.push(sshd.spawn().expect("start /usr/sbin/sshd, of the package openssh-server"));
    }
}
