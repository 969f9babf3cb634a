//! `POST /api/labels/TASK`

use axum::Json;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use fogline_engine::labels::{MAX_LABEL_BYTES, Outcome};

use super::problem;
use super::requests::{LabelRefusal, Request, RequestQueue};

pub(super) async fn post(
    State(queue): State<RequestQueue>,
    Path(task): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    // Across origins, this type needs a CORS preflight, which is never granted.
    let kind = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return problem(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json");
    }
    let payload = match body {
        Ok(payload) => payload,
        Err(rejection) => {
            let cause =
                format!("the body must be one whole label of at most {MAX_LABEL_BYTES} bytes");
            return problem(rejection.status(), &cause);
        }
    };
    match queue.ask(|reply| Request::Label { task, payload, reply }).await {
        Some(Ok(receipt)) => (status_of(receipt.records.summary()), Json(receipt)).into_response(),
        Some(Err(LabelRefusal::NoSuchTask(cause))) => problem(StatusCode::NOT_FOUND, &cause),
        Some(Err(LabelRefusal::Flood)) => {
            let cause =
                "labels are coming faster than they can be learned or stored. Send it again";
            ([(header::RETRY_AFTER, "1")], problem(StatusCode::TOO_MANY_REQUESTS, cause))
                .into_response()
        }
        None => {
            problem(StatusCode::SERVICE_UNAVAILABLE, "the label is not stored yet. Send it again")
        }
    }
}

fn status_of(outcome: Outcome) -> StatusCode {
    match outcome {
        _ if outcome.is_kept() => StatusCode::OK,
        Outcome::Invalid => StatusCode::BAD_REQUEST,
        Outcome::Conflict => StatusCode::CONFLICT,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}
