mod change;
mod models;
mod programs;

use bytes::Bytes;
use fogline_core::kinds::chain::{
    Crop, Scored, Scorer, StageConfig, StageFault, StageFaultKind, StageRole,
};
use fogline_core::model::{Model, ModelFile};
use image::ImageFormat;

use super::programs::Programs;
use super::{Stage, StageInput};

fn role(scorer: Scorer, inputs: &[&str]) -> StageRole {
    StageRole {
        stage: 0,
        name: "stage".to_owned(),
        inputs: inputs.iter().map(ToString::to_string).collect(),
        config: StageConfig { scorer, crop: None },
        exceptions: Vec::new(),
    }
}

fn start(role: &StageRole, model: &[u8], programs: &Programs) -> Result<Stage, String> {
    let models = [(ModelFile::default(), Bytes::copy_from_slice(model))].into();
    Stage::new(role, &["hall".to_owned(), "gate".to_owned()], &models, programs)
}

fn row(readings: &[f32]) -> StageInput {
    StageInput { readings: readings.to_vec(), ..StageInput::default() }
}

fn frame(payload: impl Into<Bytes>) -> StageInput {
    StageInput { payload: payload.into(), ..StageInput::default() }
}

const LOWER_HALF: Crop = Crop { left: 0.0, top: 0.5, right: 1.0, bottom: 1.0 };

#[test]
fn a_feature_is_its_own_score_and_a_missing_one_is_never_zero() {
    let mut stage = start(&role(Scorer::Feature, &["energy"]), &[], &Programs::default()).unwrap();
    assert_eq!(stage.score(&row(&[2.5])).unwrap().score, 2.5);
    assert!(stage.score(&row(&[f32::NAN])).unwrap().score.is_nan());
    for unfit in [row(&[f32::INFINITY]), row(&[]), StageInput { source: 2, ..row(&[1.0]) }] {
        assert_eq!(stage.score(&unfit).unwrap_err().kind, StageFaultKind::Item);
    }
    std::thread::spawn(move || drop(stage)).join().unwrap();
}
