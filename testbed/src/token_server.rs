//! The service that gives a registry's bearer tokens.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::Registry;
use crate::server::Server;

pub const SERVICE: &str = "testbed";

pub struct TokenServer {
    /// What the registry must trust, as PEM.
    pub(crate) certificate: String,
    issuer: Arc<Issuer>,
    server: Server,
}

struct Issuer {
    key: EcdsaKeyPair,
    certificate: String,
    issued: AtomicUsize,
}

impl TokenServer {
    /// Counts as the password, in an OAuth request.
    pub const REFRESH_TOKEN: &str = "refresh&me";

    pub(crate) fn start() -> Self {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("make a key");
        let own = rcgen::CertificateParams::default().self_signed(&pair).expect("sign a certificate");
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pair.serialize_der());
        let certificate = BASE64_STANDARD.encode(own.der());
        let issuer = Arc::new(Issuer { key: key.expect("a P-256 key"), certificate, issued: AtomicUsize::new(0) });
        let shared = issuer.clone();
        Self {
            certificate: own.pem(),
            issuer,
            server: Server::start(None, move |request| shared.clone().answer(request)),
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/token", self.server.address)
    }

    /// A token for a scope such as `repository:charts/web:pull`.
    pub fn token(&self, scope: &str) -> String {
        self.issuer.token(&[scope])
    }

    pub fn issued(&self) -> usize {
        self.issuer.issued.load(Ordering::Relaxed)
    }
}

impl Issuer {
    /// Without a login, a token is given for repositories named `public` alone.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Option<Response<Body>> {
        let (head, body) = request.into_parts();
        let form =
            [head.uri.query().unwrap_or_default().as_bytes(), &body.collect().await.ok()?.to_bytes()].join(&b'&');
        let fields: Vec<(String, String)> = form_urlencoded::parse(&form).into_owned().collect();
        let all = |name: &'static str| fields.iter().filter(move |field| field.0 == name).map(|field| field.1.as_str());

        let password =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", Registry::USER, Registry::PASSWORD)));
        let is_known = match head.headers.get(AUTHORIZATION) {
            Some(given) => Some(*given == password),
            None => all("refresh_token").next().map(|given| given == TokenServer::REFRESH_TOKEN),
        };
        if is_known == Some(false) || all("service").ne([SERVICE]) {
            return Response::builder().status(StatusCode::UNAUTHORIZED).body(Body::empty()).ok();
        }
        let scopes = all("scope").flat_map(str::split_whitespace);
        let scopes: Vec<_> = scopes.filter(|scope| is_known.is_some() || scope.ends_with("/public:pull")).collect();
        let field = if head.method == http::Method::POST { "access_token" } else { "token" };
        Some(Response::new(json!({field: self.token(&scopes), "expires_in": 3600}).to_string().into()))
    }

    fn token(&self, scopes: &[&str]) -> String {
        let grant = |scope: &&str| {
            let (name, actions) = scope.strip_prefix("repository:")?.rsplit_once(':')?;
            Some(json!({"type": "repository", "name": name, "actions": actions.split(',').collect::<Vec<_>>()}))
        };
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({
            "iss": SERVICE, "aud": SERVICE, "sub": Registry::USER, "nbf": now - 60, "iat": now, "exp": now + 3600,
            "jti": self.issued.fetch_add(1, Ordering::Relaxed).to_string(),
            "access": scopes.iter().filter_map(grant).collect::<Vec<_>>(),
        });
        let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
        let header = json!({"typ": "JWT", "alg": "ES256", "x5c": [self.certificate]});
        let signed = format!("{}.{}", encode(&header), encode(&claims));
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).expect("sign a token");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}
