//! Which Home Assistant is read.

use fogline_host::settings::{Secret, SecretSource};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::json;

use super::toml::{entries, existing, remove, set, table_in};
use super::{Revised, Setup, SetupError};
use crate::deployment_file::{HomeAssistantSource, HomeAssistantUrl};
use crate::home_assistant_source::Client;

const TABLE: &str = "home_assistant";
const MAX_SECRET_BYTES: usize = 4_096;

#[derive(Deserialize)]
pub(crate) struct HomeAssistantRequest {
    url: String,
    token: Option<String>,
}

#[derive(Deserialize)]
struct Config {
    time_zone: String,
}

/// What was typed into a field for a secret, unless that is nothing.
pub(super) fn typed_secret(text: Option<&str>) -> Result<Option<Secret>, SetupError> {
    match text.filter(|it| !it.is_empty()) {
        Some(text) if text.len() > MAX_SECRET_BYTES || text.contains(char::is_control) => {
            Err(SetupError::invalid("a token or a password is one line of up to 4,096 bytes"))
        }
        text => Ok(text.map(|it| Secret::new(it.to_owned()))),
    }
}

impl Setup {
    pub(super) async fn connect(&self) -> Result<Client, SetupError> {
        let source = self.running().config.own_devices.home_assistant;
        Ok(Client::connect(&source.ok_or(SetupError::invalid("no Home Assistant is set up"))?)
            .await?)
    }

    pub async fn save_home_assistant(
        &self,
        Revised { revision, request }: Revised<HomeAssistantRequest>,
    ) -> Result<(), SetupError> {
        let mut edit = self.edit(&revision).await?;
        if edit.before.home_assistant.is_none() {
            return Err(SetupError::invalid(
                "the deployment has home_assistant = false. Take that out, and restart",
            ));
        }
        let url: HomeAssistantUrl = request.url.parse().map_err(SetupError::invalid)?;
        let same = edit.before.own_devices.home_assistant.clone().filter(|old| old.url == url);
        let typed = typed_secret(request.token.as_deref().map(str::trim))?;
        let token =
            typed.clone().map(SecretSource::given).or(same.as_ref().map(|old| old.token.clone()));
        let token = token.ok_or(SetupError::invalid("a new address needs a token"))?;
        let authorities = same.as_ref().and_then(|old| old.authorities.clone());
        let mut client =
            Client::connect(&HomeAssistantSource { url: url.clone(), token, authorities }).await?;
        let Config { time_zone } = client.ask(json!({ "type": "get_config" })).await?;
        if edit.top().get("time_zone").is_none() && TimeZone::get(&time_zone).is_ok() {
            set(edit.top(), "time_zone", time_zone);
        }
        let table = table_in(edit.top(), TABLE);
        set(table, "url", url.to_string());
        if same.is_none() {
            remove(table, &["ca_file"]);
        }
        if let Some(secret) = typed {
            remove(table, &["token_env"]);
            edit.store_secret(TABLE, &url.to_string(), secret);
        }
        edit.commit(Vec::new()).await
    }

    pub async fn forget_home_assistant(&self, revision: &str) -> Result<(), SetupError> {
        let mut edit = self.edit(revision).await?;
        if let Some(table) = existing(edit.top(), TABLE).filter(|it| it.is_table_like()) {
            remove(table, &["url", "token_file", "token_env", "ca_file"]);
            if entries(Some(table)).next().is_none() {
                remove(edit.top(), &[TABLE]);
            }
        }
        edit.commit(Vec::new()).await
    }
}
