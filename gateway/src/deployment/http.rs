//! The `[http]` table.

use std::net::{Ipv4Addr, SocketAddr};

use super::{DeploymentError, Value};

/// Where to listen.
pub(super) fn read(table: &Value) -> Result<SocketAddr, DeploymentError> {
    let Some(listen) = table.section(&["listen"])?.get("listen") else {
        return Ok((Ipv4Addr::LOCALHOST, 8080).into());
    };
    Some(listen.socket_address()?).filter(|address| address.ip().is_loopback()).ok_or_else(|| {
        listen.error(
            "HTTP has no passwords and no TLS, so anyone who could reach it could send labels. Listen on 127.0.0.1, and reach it through SSH or a proxy that checks who is asking",
        )
    })
}
