//! `status`

mod text;

use std::path::{Path, PathBuf};

use clap::Args;
use fogline_host::failure::Failure;
use fogline_host::settings::Secret;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;

use self::text::StatusText;
use crate::deployment_file::{DeploymentFile, HttpSettings};
use crate::web::StatusClient;

#[derive(Args)]
pub(super) struct StatusCommand {
    /// The deployment file of the running gateway, which has its address and says where its token is
    deployment: Option<PathBuf>,
    /// The one to ask, if the deployment has [gateways]
    #[arg(long, value_name = "NAME", requires = "deployment")]
    gateway: Option<String>,
    /// Ask this address, or with --link print it, which may then be a proxy's [default: the deployment's, or http://127.0.0.1:8080]
    #[arg(long)]
    url: Option<String>,
    /// List every device, and not only the first few that are well
    #[arg(long)]
    all: bool,
    /// Print what /api/status gives
    #[arg(long, conflicts_with = "all")]
    json: bool,
    /// Print the page's address with its token, and a QR code of that for a phone
    #[arg(long, conflicts_with_all = ["all", "json"])]
    link: bool,
}

impl StatusCommand {
    fn http_of(&self, path: &Path) -> Result<HttpSettings, Failure> {
        let share = DeploymentFile::load(path)?.of_gateway(self.gateway.as_deref());
        let lack = || {
            "it has no [http] table, so its gateway cannot be asked. Add one, and restart the gateway".to_owned()
        };
        let http = share.and_then(|share| share.http.clone().ok_or_else(lack));
        http.map_err(|cause| Failure::BadInput(format!("{}: {cause}", path.display())))
    }

    pub fn execute(self) -> Result<(), Failure> {
        let http = self.deployment.as_deref().map(|path| self.http_of(path)).transpose()?;
        let token = http.as_ref().map(HttpSettings::token).transpose()?.flatten();
        let own = http.as_ref().map_or(HttpSettings::USUAL_ADDRESS, HttpSettings::local_address);
        if self.link {
            if self.url.is_none() && http.is_some_and(|http| http.listen.ip().is_unspecified()) {
                return Err(Failure::BadInput(format!(
                    "the gateway listens on every address, so say which a phone can reach, such as --url http://192.168.1.20:{}",
                    own.port()
                )));
            }
            let url = self.url.unwrap_or_else(|| StatusClient::from(own).to_string());
            return print_link(&url, token.as_ref());
        }
        let site = self.url.map_or(Ok(StatusClient::from(own)), |url| url.parse());
        let site = site.map_err(|cause| Failure::BadInput(format!("--url: {cause}")))?;
        let (json, overview) = site.status(token.as_ref())?;
        match self.json {
            true => super::print(format_args!("{json}\n")),
            false => super::print(StatusText { overview: &overview, lists_all: self.all }),
        }
    }
}

/// The token is in the fragment, which a browser sends to no server and so to no log.
fn print_link(url: &str, token: Option<&Secret>) -> Result<(), Failure> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    if !is_web || url.contains(|c: char| !c.is_ascii_graphic() || "#?".contains(c)) {
        let advice = "--url: give the page's address, such as http://pi.local:8080 or https://example.org/fogline/";
        return Err(Failure::BadInput(advice.to_owned()));
    }
    let fragment =
        token.map(|it| format!("#token={}", utf8_percent_encode(it.expose(), NON_ALPHANUMERIC)));
    let link = format!("{}/{}", url.trim_end_matches('/'), fragment.unwrap_or_default());
    // Most terminals are dark, and phones read either way round.
    let draw = |code: QrCode| {
        code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
    };
    super::print(format_args!("{link}\n{}\n", QrCode::new(&link).map(draw).unwrap_or_default()))
}
