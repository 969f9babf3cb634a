mod change;
mod models;
mod programs;

use fogline_core::internal::chain::FaultKind;

use super::*;

fn role(scorer: Scorer, inputs: &[&str]) -> StageRole {
    StageRole {
        stage: 0,
        name: "stage".to_owned(),
        inputs: inputs.iter().map(ToString::to_string).collect(),
        recipe: Recipe { scorer, crop: None },
        exceptions: Vec::new(),
    }
}

fn start(role: &StageRole, model: &[u8], programs: &Programs) -> Result<Stage, String> {
    let models = [(ModelFile::default(), Bytes::copy_from_slice(model))].into();
    Stage::new(role, &["hall".to_owned(), "gate".to_owned()], &models, programs)
}

fn row(readings: &[f32]) -> Work {
    Work { readings: readings.to_vec(), ..Work::default() }
}

fn frame(payload: impl Into<Bytes>) -> Work {
    Work { payload: payload.into(), ..Work::default() }
}

const LOWER_HALF: Crop = Crop { left: 0.0, top: 0.5, right: 1.0, bottom: 1.0 };

#[test]
fn a_feature_is_its_own_score_and_a_missing_one_is_never_zero() {
    let mut stage = start(&role(Scorer::Feature, &["energy"]), &[], &Programs::default()).unwrap();
    assert_eq!(stage.score(&row(&[2.5])).unwrap().score, 2.5);
    assert!(stage.score(&row(&[f32::NAN])).unwrap().score.is_nan());
    for unfit in [row(&[f32::INFINITY]), row(&[]), Work { source: 2, ..row(&[1.0]) }] {
        assert_eq!(stage.score(&unfit).unwrap_err().kind, FaultKind::Item);
    }
    std::thread::spawn(move || drop(stage)).join().unwrap();
}
