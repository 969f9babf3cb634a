use super::*;
use crate::stages::testing::{encoded, grey, rendered, slide};

fn scores(crop: Option<Crop>, frames: impl IntoIterator<Item = StageInput>) -> Vec<f32> {
    let role = StageRole {
        config: StageConfig { scorer: Scorer::Change, crop },
        ..role(Scorer::Change, &[])
    };
    let mut stage = start(&role, &[], &Programs::default()).unwrap();
    frames.into_iter().map(|frame| stage.score(&frame).unwrap().score).collect()
}

fn png(side: u32, level: impl FnMut(u32, u32) -> u8) -> StageInput {
    frame(encoded(&grey(side, side, level), ImageFormat::Png))
}

#[test]
fn each_source_is_compared_with_its_own_last_frame() {
    let (dark, bright) = (png(64, |_, _| 20), StageInput { source: 1, ..png(64, |_, _| 200) });
    let quarter = png(64, |x, y| if x < 32 && y < 32 { 99 } else { 20 });
    let frames =
        [dark.clone(), bright.clone(), dark, bright, quarter, png(1, |_, _| 20), png(1, |_, _| 20)];
    assert_eq!(scores(None, frames), [1.0, 1.0, 0.0, 0.0, 0.25, 1.0, 0.0]);
}

#[test]
fn a_change_outside_the_crop_is_not_seen() {
    let frames = [0, 32, 48].map(|edge| png(64, |_, y| if y < edge { 255 } else { 0 }));
    assert_eq!(scores(Some(LOWER_HALF), frames), [1.0, 0.0, 0.5]);
}

#[test]
fn noise_and_flicker_score_nothing_but_the_lights_and_a_visitor_do() {
    for (width, height, noise) in [(640, 480, 0), (640, 480, 20), (640, 480, 45), (160, 120, 45)] {
        let mut random = fastrand::Rng::with_seed(1);
        let lights =
            [(50, false), (50, false), (58, false), (150, false), (150, false), (150, true)];
        let frames = lights.map(|(light, has_visitor)| {
            let room = grey(width, height, |x, y| {
                let is_visitor = has_visitor && x < width / 8 && y > height / 2;
                let level =
                    if is_visitor { 40 } else { light + ((x / 20 + y / 30) % 2 * 30) as i32 };
                (level + random.i32(-noise..=noise)).clamp(0, 255) as u8
            });
            frame(encoded(&room, ImageFormat::Jpeg))
        });
        let scores = scores(None, frames);
        assert!([1, 2, 4].iter().all(|still| scores[*still] < 0.003), "{noise}: {scores:?}");
        assert!(scores[3] > 0.9 && (0.05..0.09).contains(&scores[5]), "{noise}: {scores:?}");
    }
}

#[test]
fn one_new_line_on_a_slide_is_well_above_the_usual_threshold() {
    let lines = [
        "Quicksort picks a pivot and splits the list",
        "Mergesort halves the list and joins the parts",
    ];
    let scores = scores(None, [lines[0], lines[0], lines[1]].map(|line| frame(slide(line))));
    assert!(scores[1] == 0.0 && scores[2] > 0.025, "{scores:?}");
}

#[test]
fn a_new_page_of_small_text_is_not_mistaken_for_noise() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut page = || {
        let text: String = (1..4_000)
            .map(|place| if place % 120 == 0 { '\n' } else { random.lowercase() })
            .collect();
        frame(rendered(
            &format!("color=white:1280x720,drawtext=text={text}:fontsize=16"),
            "-frames:v 1 -f mjpeg",
        ))
    };
    let scores = scores(None, [page(), page()]);
    assert!(scores[1] > 0.05, "{scores:?}");
}
