use fogline_core::kinds::chain::SourceOverride;
use fogline_core::model::{Channels, ImageInput};

use super::*;
use crate::onnx::testing::{F32, logistic, mean_brightness, means};
use crate::stages::testing::{encoded, grey};

fn with_exception(class: u32) -> StageRole {
    let scorer = Scorer::Model(Model { class: Some(class), ..Model::default() });
    let exceptions = vec![SourceOverride { source: 1, config: StageConfig { scorer, crop: None } }];
    StageRole { exceptions, ..role(Scorer::Model(Model::default()), &["a"]) }
}

#[test]
fn sources_with_classes_of_their_own_share_a_session() {
    let mut stage =
        start(&with_exception(0), &logistic(&[1.0], 0.0), &Programs::default()).unwrap();
    let scores =
        [0, 1].map(|source| stage.score(&StageInput { source, ..row(&[5.0]) }).unwrap().score);
    assert!(scores[0] > 0.99 && scores[1] < 0.01, "{scores:?}");
    assert_eq!(stage.networks.len(), 1);
    assert!(stage.score(&row(&[f32::NAN])).unwrap().score.is_nan());
    assert_eq!(stage.score(&row(&[f32::INFINITY])).unwrap_err().kind, StageFaultKind::Item);
}

#[test]
fn a_class_that_is_out_of_range_or_left_open_is_refused() {
    let cause =
        start(&with_exception(2), &logistic(&[1.0], 0.0), &Programs::default()).err().unwrap();
    assert!(cause.starts_with(r#"for source "gate""#) && cause.contains("class 2"), "{cause}");
    let open = role(Scorer::Model(Model::default()), &["a", "b", "c"]);
    let cause = start(&open, &means(F32, &[1, 3], &[0]), &Programs::default()).err().unwrap();
    assert!(cause.contains("has 3 values. Say which"), "{cause}");
}

#[test]
fn a_model_sees_the_crop_and_outlives_a_corrupt_picture() {
    let picture = ImageInput {
        width: 8,
        height: 8,
        channels: Channels::Rgb,
        mean: [0.0; 3],
        deviation: [1.0; 3],
    };
    let mut role = role(Scorer::Model(Model { picture: Some(picture), ..Model::default() }), &[]);
    role.config.crop = Some(LOWER_HALF);
    let mut stage = start(&role, &mean_brightness(3, 8, 8), &Programs::default()).unwrap();
    let png = encoded(&grey(40, 40, |_, y| if y < 20 { 0 } else { 255 }), ImageFormat::Png);
    assert_eq!(stage.score(&frame(png.slice(..60))).unwrap_err().kind, StageFaultKind::Item);
    assert_eq!(stage.score(&frame(png)).unwrap().score, 1.0);
}
