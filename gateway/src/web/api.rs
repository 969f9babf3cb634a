//! The handlers under `/api` that only read. `docs/api.md` describes them.

use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, async_trait};
use fogline_core::Key;
use fogline_core::time::SECOND_US;
use fogline_engine::monitor::TaskView;
use fogline_host::wording::quoted;
use serde::Deserialize;
use serde_json::json;

use super::pictures::for_browsers;
use super::problem;
use super::requests::RequestQueue;

const USUAL_SPAN_S: u64 = 3_600;
const LONGEST_SPAN_S: u64 = 31 * 86_400;

/// Why there is no answer.
pub(super) struct Problem(StatusCode, String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        problem(self.0, &self.1)
    }
}

impl Problem {
    pub fn busy() -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "the gateway is too busy to answer. Ask again".to_owned(),
        )
    }

    fn bad(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }
}

type ApiResult = Result<Response, Problem>;

#[derive(Deserialize)]
struct Route {
    task: String,
    key: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    by: Option<String>,
    span_s: Option<u64>,
}

/// What a request about a task names.
pub(super) struct ViewQuery {
    route: Route,
    options: Options,
}

#[async_trait]
impl<S: Send + Sync> FromRequestParts<S> for ViewQuery {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(route) = Path::from_request_parts(parts, state).await.map_err(Problem::bad)?;
        let Query(options) = Query::from_request_parts(parts, state).await.map_err(|_| {
            Problem::bad(
                "a query may have `by` and `span_s`, once each. `span_s` is in whole seconds",
            )
        })?;
        Ok(Self { route, options })
    }
}

impl ViewQuery {
    fn key(&self) -> Result<Key, Problem> {
        let key = self.route.key.as_deref().unwrap_or_default();
        let cause =
            |_| Problem::bad(format!("{} is not a key. Take one from a decision", quoted(key)));
        key.parse().map(Key).map_err(cause)
    }

    /// `absence` is the error if `look` finds nothing.
    async fn put<T: Send + 'static>(
        self,
        desk: &RequestQueue,
        absence: &'static str,
        look: impl FnOnce(TaskView<'_>) -> Option<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let seen = desk.look(move |scene| {
            let place = scene.gateway.locate(&self.route.task, self.options.by.as_deref())?;
            scene.gateway.refresh(scene.now, place);
            scene.gateway.sight(scene.now, place).and_then(look).ok_or_else(|| absence.to_owned())
        });
        seen.await.ok_or_else(Problem::busy)?.map_err(|cause| Problem(StatusCode::NOT_FOUND, cause))
    }
}

pub(super) async fn status(State(desk): State<RequestQueue>) -> ApiResult {
    let overview = desk.look(|mut scene| scene.overview()).await.ok_or_else(Problem::busy)?;
    Ok(Json(overview).into_response())
}

pub(super) async fn task(State(desk): State<RequestQueue>, question: ViewQuery) -> ApiResult {
    Ok(Json(question.put(&desk, "the task has not started", |sight| Some(sight.details())).await?)
        .into_response())
}

pub(super) async fn history(State(desk): State<RequestQueue>, question: ViewQuery) -> ApiResult {
    let span_s = Some(question.options.span_s.unwrap_or(USUAL_SPAN_S))
        .filter(|span_s| (1..=LONGEST_SPAN_S).contains(span_s))
        .ok_or_else(|| {
            Problem::bad(format!("`span_s` must be from 1 to {LONGEST_SPAN_S}, which is 31 days"))
        })?;
    let look = move |sight: TaskView<'_>| Some(sight.history(span_s * SECOND_US));
    Ok(Json(question.put(&desk, "the task has not started", look).await?).into_response())
}

pub(super) async fn decision(State(desk): State<RequestQueue>, question: ViewQuery) -> ApiResult {
    let (key, absence) = (question.key()?, "there was no such decision, or it is no longer kept");
    Ok(Json(question.put(&desk, absence, move |sight| sight.explain(key)).await?).into_response())
}

pub(super) async fn picture(State(desk): State<RequestQueue>, question: ViewQuery) -> ApiResult {
    let (key, absence) = (question.key()?, "that item had no picture, or it is no longer kept");
    let payload = question.put(&desk, absence, move |sight| sight.picture(key)).await?;
    let (kind, picture) = for_browsers(payload).ok_or_else(|| {
        Problem(StatusCode::NOT_FOUND, "that picture is corrupt or too large to show".to_owned())
    })?;
    Ok(([(header::CONTENT_TYPE, kind)], picture).into_response())
}

pub(super) async fn contributions(
    State(desk): State<RequestQueue>,
    question: ViewQuery,
) -> ApiResult {
    let subject = (question.route.task.clone(), question.options.by.clone());
    let (last, is_due) = desk.appraiser.last(&subject);
    if is_due {
        let absence = "only the sites of a fusion task have contributions";
        desk.appraiser.start(subject, question.put(&desk, absence, |sight| sight.sample()).await?);
    }
    Ok(match last {
        Some(estimate) => Json(estimate).into_response(),
        None => {
            (StatusCode::ACCEPTED, [(header::RETRY_AFTER, "1")], Json(json!({}))).into_response()
        }
    })
}
