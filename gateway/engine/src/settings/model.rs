//! The keys that name an ONNX model, and say how to use it.

use std::fs::File;
use std::io::Read;

use fogline_core::model::{Channels, ImageInput, Model, ModelFile};
use fogline_host::models::{Models, describe_model};
use fogline_host::settings::{Section, SettingsError, Value};

pub(crate) const MODEL_KEYS: [&str; 5] = ["model", "output", "class", "logits", "image"];

/// The model that a table names. What it does not say is as in `usual`, and files go into `models`.
pub(crate) fn read_model(
    table: &Section<'_>,
    usual: &Model,
    models: &mut Models,
) -> Result<Model, SettingsError> {
    Ok(Model {
        file: table.or("model", usual.file, |path| read_file(path, models))?,
        has_logits: table.or("logits", usual.has_logits, Value::flag)?,
        output: table.or("output", usual.output.clone(), |name| name.text().map(Some))?,
        class: table.or("class", usual.class, |class| class.count(0..=u32::MAX).map(Some))?,
        picture: table.or("image", usual.picture, |image| read_picture(image).map(Some))?,
    })
}

fn read_file(value: &Value, models: &mut Models) -> Result<ModelFile, SettingsError> {
    let path = value.path()?;
    let refused = |cause: String| value.error(format!("model {}: {cause}", path.display()));
    let unreadable = |error| refused(format!("cannot read it: {error}"));
    let length = path.metadata().map_err(unreadable)?.len();
    if !(1..=ModelFile::MAX_BYTES.into()).contains(&length) {
        let limit = ModelFile::MAX_BYTES >> 20;
        return Err(refused(format!(
            "it has {length} bytes, and a model has from 1 byte to {limit} MiB"
        )));
    }
    let mut bytes = Vec::new();
    File::open(&path)
        .and_then(|file| file.take(length).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    let file = describe_model(&bytes);
    models.insert(file, bytes.into());
    Ok(file)
}

fn read_picture(value: &Value) -> Result<ImageInput, SettingsError> {
    let image = value.section(&["size", "channels", "mean", "std"])?;
    let size = image.require("size", "[224, 224]")?.list(2..=2)?;
    let side = |side: &Value| side.count(1..=ImageInput::MAX_SIDE.into()).map(|side| side as u16);
    let named = [("rgb", Channels::Rgb), ("bgr", Channels::Bgr), ("gray", Channels::Gray)];
    Ok(ImageInput {
        width: side(&size[0])?,
        height: side(&size[1])?,
        channels: image.or("channels", Channels::Rgb, |channels| channels.choice(&named))?,
        mean: image.or("mean", [0.0; 3], |mean| each_channel(mean, -1e3))?,
        deviation: image.or("std", [1.0; 3], |deviation| each_channel(deviation, 1e-6))?,
    })
}

/// One number for all channels, or a list of three.
fn each_channel(value: &Value, least: f64) -> Result<[f32; 3], SettingsError> {
    let number = |value: &Value| value.number(least..=1e3).map(|number| number as f32);
    match value.list(0..=usize::MAX) {
        Ok([only]) => number(only).map(|all| [all; 3]),
        Ok(_) => value
            .list(3..=3)
            .and_then(|each| Ok([number(&each[0])?, number(&each[1])?, number(&each[2])?])),
        Err(_) => number(value).map(|all| [all; 3]),
    }
}
