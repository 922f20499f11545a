//! Who gets in. The console acts with its user's rights, so no other user of the machine and no other site may reach it.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};

use crate::{Console, address::Query, layout};

const SECRET_LENGTH: usize = 40;
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub(crate) struct Gate {
    port: u16,
    /// Until it is used.
    token: Mutex<Option<String>>,
    /// What a browser that has used a token shows from then on.
    cookie: String,
}

impl Gate {
    pub(crate) fn new(port: u16) -> Self {
        // A browser sends a host's cookies to all its ports, so two consoles need two names.
        Self { port, token: Mutex::default(), cookie: format!("corbel-{port}={}", secret()) }
    }

    pub(crate) fn invite(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token.lock().insert(secret()))
    }

    /// Another host is another site's name that leads here, and another origin is another site's page.
    fn is_from_own_page(&self, method: &Method, headers: &HeaderMap) -> bool {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text("host").unwrap_or_default();
        ["127.0.0.1", "localhost"].iter().any(|own| host == format!("{own}:{}", self.port))
            && text("origin").map_or(method.is_safe(), |origin| origin.strip_prefix("http://") == Some(host))
            && text("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none")
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        lines.flat_map(|line| line.split("; ")).any(|cookie| is_same(cookie, &self.cookie))
    }

    fn redeems(&self, token: &str) -> bool {
        self.token.lock().take_if(|own| is_same(own, token)).is_some()
    }
}

pub(crate) async fn guard(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let (gate, query) = (&console.gate, Query::of(request.uri()));
    let mut response = match (query.get("token"), gate.has_cookie(request.headers())) {
        _ if !gate.is_from_own_page(request.method(), request.headers()) => {
            (StatusCode::FORBIDDEN, "The console answers only its own pages, at the address that it printed.\n")
                .into_response()
        }
        (Some(token), has_cookie) if gate.redeems(token) || has_cookie => {
            let cookie = format!("{}; HttpOnly; SameSite=Strict; Path=/", gate.cookie);
            ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
        }
        (_, true) => next.run(request).await,
        // These say nothing of the cluster, and the refusal needs them.
        _ if request.uri().path().starts_with("/assets/") => next.run(request).await,
        _ => layout::locked(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn secret() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), SECRET_LENGTH)
}

fn is_same(one: &str, other: &str) -> bool {
    verify_slices_are_equal(one.as_bytes(), other.as_bytes()).is_ok()
}
