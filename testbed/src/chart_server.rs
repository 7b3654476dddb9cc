//! A Helm repository over HTTP.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use http::header::{ETAG, IF_NONE_MATCH};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Chart;
use crate::server::Server;

pub struct ChartServer {
    state: Arc<Mutex<State>>,
    server: Server,
}

#[derive(Debug, Clone)]
pub struct ChartRequest {
    pub path: String,
    /// `None` while the server was down.
    pub status: Option<u16>,
}

#[derive(Default)]
struct State {
    /// The ETag and content, by path.
    files: HashMap<String, (String, Bytes)>,
    /// The index's entries by chart name, last published first.
    entries: BTreeMap<String, Vec<Value>>,
    requests: Vec<ChartRequest>,
    down: bool,
}

impl ChartServer {
    /// Starts with an empty index.
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        state.lock().write_index();
        let shared = state.clone();
        Self { state, server: Server::start(None, move |request| std::future::ready(shared.lock().answer(&request))) }
    }

    /// The repository's URL, with no trailing slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// Adds the chart to the index, in place of one with its name and version. Returns the archive's URL.
    pub fn publish(&self, chart: &Chart) -> String {
        let (archive, file) = (chart.archive(), format!("{}-{}.tgz", chart.name(), chart.version()));
        let mut entry = chart.metadata();
        entry["digest"] = json!(format!("{:x}", Sha256::digest(&archive)));
        entry["urls"] = json!([file]);
        let url = self.serve(&file, archive);
        let mut state = self.state.lock();
        let versions = state.entries.entry(chart.name()).or_default();
        versions.retain(|other| other["version"] != entry["version"]);
        versions.insert(0, entry);
        state.write_index();
        url
    }

    /// Serves any bytes at `path`, which may be `index.yaml`. Returns their URL.
    pub fn serve(&self, path: &str, content: impl Into<Vec<u8>>) -> String {
        let path = format!("/{}", path.trim_start_matches('/'));
        self.state.lock().put(&path, content.into());
        format!("{}{path}", self.url())
    }

    /// Until [`Self::up`], hangs up on every request. The port stays taken.
    pub fn down(&self) {
        self.state.lock().down = true;
    }

    pub fn up(&self) {
        self.state.lock().down = false;
    }

    pub fn requests(&self) -> Vec<ChartRequest> {
        self.state.lock().requests.clone()
    }
}

impl State {
    fn put(&mut self, path: &str, content: Vec<u8>) {
        self.files.insert(path.to_owned(), (format!("\"{:x}\"", Sha256::digest(&content)), content.into()));
    }

    fn write_index(&mut self) {
        let index = serde_saphyr::to_string(&json!({"apiVersion": "v1", "entries": self.entries}));
        self.put("/index.yaml", index.expect("JSON can be written as YAML").into());
    }

    fn answer(&mut self, request: &Request<Incoming>) -> Option<Response<Body>> {
        let path = request.uri().path();
        let response = match self.files.get(path) {
            None => Response::builder().status(StatusCode::NOT_FOUND).body(Body::from("not found\n")),
            Some((tag, _)) if request.headers().get(IF_NONE_MATCH).is_some_and(|known| known == tag) => {
                Response::builder().status(StatusCode::NOT_MODIFIED).header(ETAG, tag).body(Body::empty())
            }
            Some((tag, content)) => Response::builder().header(ETAG, tag).body(Body::from(content.clone())),
        };
        let response = response.ok().filter(|_| !self.down);
        let status = response.as_ref().map(|response| response.status().as_u16());
        self.requests.push(ChartRequest { path: path.to_owned(), status });
        response
    }
}
