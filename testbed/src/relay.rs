//! A server in front of another, which logs what is read and may change the answers.

use std::sync::Arc;

use axum::body::Body;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{Request, Response};
use hyper::body::Incoming;
use parking_lot::Mutex;

use crate::server::Server;

pub struct Relay {
    requests: Arc<Mutex<Vec<Relayed>>>,
    server: Server,
}

#[derive(Debug, Clone)]
pub struct Relayed {
    pub method: String,
    /// With its query.
    pub path: String,
    pub has_authorization: bool,
}

impl Relay {
    /// `upstream` is HOST:PORT and speaks plain HTTP. `edit` is given each request's path with its query.
    pub fn start(upstream: &str, edit: impl Fn(&str, &mut Response<Vec<u8>>) + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let client = reqwest::Client::builder().no_proxy().build().expect("make a client");
        let (log, edit, upstream) = (requests.clone(), Arc::new(edit), upstream.to_owned());
        let server = Server::start(None, move |request: Request<Incoming>| {
            let (path, has_authorization) = (request.uri().to_string(), request.headers().contains_key(AUTHORIZATION));
            log.lock().push(Relayed { method: request.method().to_string(), path: path.clone(), has_authorization });
            let onward = client.request(request.method().clone(), format!("http://{upstream}{path}"));
            let (onward, edit) = (onward.headers(request.headers().clone()), edit.clone());
            async move {
                let answer = onward.send().await.ok()?;
                let mut response = Response::new(Vec::new());
                (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
                *response.body_mut() = answer.bytes().await.ok()?.into();
                response.headers_mut().remove(CONTENT_LENGTH);
                response.headers_mut().remove(TRANSFER_ENCODING);
                edit(&path, &mut response);
                Some(response.map(Body::from))
            }
        });
        Self { requests, server }
    }

    /// With its port.
    pub fn host(&self) -> String {
        self.server.address.to_string()
    }

    pub fn requests(&self) -> Vec<Relayed> {
        self.requests.lock().clone()
    }
}
