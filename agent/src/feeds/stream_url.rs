//! An RTSP URL, of which only the host is ever shown: cameras take passwords in the path too.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct StreamUrl {
    whole: String,
    shown: String,
}

impl StreamUrl {
    /// Whether text was probably meant as a URL, even a mistyped one.
    pub fn resembles(text: &str) -> bool {
        let has_password = text.split_once('@').is_some_and(|(user, _)| user.contains(':'));
        let has_scheme = text.contains("://") || text.to_lowercase().starts_with("rtsp:");
        has_scheme || has_password && !text.starts_with(['/', '.'])
    }

    /// With its password: for ffmpeg alone.
    pub fn expose(&self) -> &str {
        &self.whole
    }

    /// Takes every URL out of what ffmpeg said, since it may have cut or rewritten this one.
    pub fn redact(&self, text: &str) -> String {
        let words =
            text.split(' ').map(|word| if word.contains("://") { &self.shown } else { word });
        words.collect::<Vec<_>>().join(" ")
    }
}

impl FromStr for StreamUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "`video` must be a file, a camera such as /dev/video0, or a URL such as rtsp://USER:PASSWORD@HOST/PATH";
        let (scheme, rest) = text.split_once("://").ok_or(FORM)?;
        let scheme = scheme.to_lowercase();
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Otherwise a part of the password would be taken for the host, and shown.
        if path.contains('@') || text.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(
                "the URL is ambiguous. In a password or a path, write a space as %20, # as %23, / as %2F, ? as %3F and @ as %40",
            );
        }
        let host = authority.rsplit('@').next().unwrap_or_default();
        let port = host.rsplit(']').next().and_then(|end| end.split_once(':'));
        let has_bad_port = port.is_some_and(|(_, port)| port.parse::<u16>().is_err());
        if !["rtsp", "rtsps"].contains(&scheme.as_str()) || host.is_empty() || has_bad_port {
            return Err(FORM);
        }
        Ok(Self { whole: format!("{scheme}://{rest}"), shown: format!("{scheme}://{host}") })
    }
}

impl fmt::Display for StreamUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Debug for StreamUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
