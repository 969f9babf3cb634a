//! The gateway's HTTP side.
//!
//! It has a thread of its own, and reaches the gateway only by [`Request`]s on a short queue, so
//! that no client can hold up a decision.

mod guard;
mod labels;
mod listener;

use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use bytes::Bytes;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

pub(crate) use listener::serve;

use crate::engine::{MAX_LABEL_BYTES, Receipt};

/// How long an answer of the gateway's is waited for.
const PATIENCE: Duration = Duration::from_secs(10);

/// What only the gateway's own thread can answer.
pub(crate) enum Request {
    /// Whether the broker is connected.
    Health(oneshot::Sender<bool>),
    Label {
        task: String,
        payload: Bytes,
        reply: LabelReply,
    },
}

pub(crate) type LabelReply = oneshot::Sender<Result<Receipt, Refusal>>;

/// Why a label has no receipt.
pub(crate) enum Refusal {
    /// With advice.
    NoSuchTask(String),
    Flood,
}

/// A handler's way to the gateway.
#[derive(Clone)]
struct Desk(mpsc::Sender<Request>);

impl Desk {
    /// `None` if no answer came in time.
    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let exchange = async {
            self.0.send(request(reply)).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(PATIENCE, exchange).await.ok()?
    }
}

fn router(desk: Desk) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/api/labels/:task", post(labels::post))
        .fallback(async || {
            problem(StatusCode::NOT_FOUND, "there is nothing here. Post labels to /api/labels/TASK")
        })
        .layer(DefaultBodyLimit::max(MAX_LABEL_BYTES))
        .layer(middleware::from_fn(guard::admit))
        .with_state(desk)
}

async fn health(State(desk): State<Desk>) -> Response {
    match desk.ask(Request::Health).await {
        Some(true) => Json(json!({ "status": "ok" })).into_response(),
        Some(false) => {
            problem(StatusCode::SERVICE_UNAVAILABLE, "there is no connection to the broker")
        }
        None => problem(StatusCode::SERVICE_UNAVAILABLE, "the gateway does not answer"),
    }
}

fn problem(status: StatusCode, cause: &str) -> Response {
    (status, Json(json!({ "error": cause }))).into_response()
}
