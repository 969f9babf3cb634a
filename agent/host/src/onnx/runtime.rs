//! Finds and starts ONNX Runtime, once for the process.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ort::LoadDynamicError;
use ort::environment::{Environment, EnvironmentBuilder};
use ort::logging::LogLevel;
use tracing::debug;

use super::OnnxError;

const LIBRARY: &str = "libonnxruntime.so";
const SYSTEM_FOLDER: &str = "/usr/local/lib/fogline";
const IS_ANDROID: bool = cfg!(target_os = "android");

/// How the library is had on this kind of device.
pub(super) const INSTALL: &str =
    if IS_ANDROID { "`pkg install onnxruntime`" } else { "deploy/install-onnxruntime" };

/// Never dropped, since `ort` allows a process only one.
static ENVIRONMENT: Mutex<Option<Environment>> = Mutex::new(None);

/// The runtime. No other call into `ort` may come first: it would panic without the library.
pub(super) fn environment() -> Result<Environment, OnnxError> {
    let mut started = ENVIRONMENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(environment) = &*started {
        return Ok(environment.clone());
    }
    let environment = load_library()
        .map_err(OnnxError::RuntimeMissing)?
        .with_name("fogline")
        .with_telemetry(false)
        // Whatever matters comes back as an error too.
        .with_logger(Arc::new(|_, _, _, _, message| debug!("ONNX Runtime: {message}")))
        .build()
        .map_err(|error| OnnxError::RuntimeMissing(format!("it did not start: {error}")))?;
    environment.set_log_level(LogLevel::Warning);
    Ok(started.insert(environment).clone())
}

fn load_library() -> Result<EnvironmentBuilder, String> {
    if cfg!(target_feature = "crt-static") {
        return Err("this program is linked statically and can load none. Take a build for glibc"
            .to_owned());
    }
    // A choice made for Fogline is never passed over in silence.
    if let Some(chosen) = path_in("FOGLINE_ONNXRUNTIME") {
        let path = if chosen.is_dir() { chosen.join(LIBRARY) } else { chosen };
        return ort::init_from(&path).map_err(|error| complaint(&path, &error));
    }
    let data_folder =
        path_in("XDG_DATA_HOME").or_else(|| Some(path_in("HOME")?.join(".local/share")));
    let places = [
        path_in("ORT_DYLIB_PATH"),
        data_folder.map(|folder| folder.join("fogline").join(LIBRARY)),
        Some(Path::new(SYSTEM_FOLDER).join(LIBRARY)),
        // Android's loader looks among Termux's libraries only for a program that was linked there.
        path_in("PREFIX").filter(|_| IS_ANDROID).map(|termux| termux.join("lib").join(LIBRARY)),
        // Bare names go to the system's loader. A distribution may ship only the second.
        Some(LIBRARY.into()),
        Some(format!("{LIBRARY}.1").into()),
    ];
    let mut first_complaint = None;
    for path in places.iter().flatten() {
        match ort::init_from(path) {
            Ok(builder) => return Ok(builder),
            Err(LoadDynamicError::Dlopen { .. }) if !path.exists() => {}
            Err(error) => first_complaint = first_complaint.or(Some(complaint(path, &error))),
        }
    }
    Err(first_complaint.unwrap_or_else(|| "it is not installed".to_owned()))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

fn complaint(path: &Path, error: &LoadDynamicError) -> String {
    let path = path.display();
    match error {
        LoadDynamicError::BadVersion { version_str, .. } => format!("{path} is {version_str}"),
        LoadDynamicError::Dlopen { error, .. } => {
            format!("{path} cannot be loaded ({})", error.source().unwrap_or(error))
        }
        _ => format!("{path} is some other library"),
    }
}
