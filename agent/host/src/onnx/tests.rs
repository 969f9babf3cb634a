use std::path::Path;
use std::process::Command;

use fogline_core::model::{Channels, ImageInput, Model};
use image::{Rgb, RgbImage};

use super::OnnxError;
use super::network::OnnxModel;
use super::testing::*;
use crate::recording::Recording;

const PICTURE: ImageInput = ImageInput {
    width: 8,
    height: 4,
    channels: Channels::Rgb,
    mean: [0.0; 3],
    deviation: [1.0; 3],
};

fn reading(output: &str) -> Model {
    Model { output: Some(output.to_owned()), ..Model::default() }
}

fn seeing(picture: ImageInput) -> Model {
    Model { picture: Some(picture), ..Model::default() }
}

fn identity(element: i64, shape: &[i64]) -> Vec<u8> {
    Graph::default()
        .input("x", element, shape)
        .node("Identity", &["x"], "y", &[])
        .output("y", element)
        .model()
}

fn run(bytes: &[u8], model: &Model, row: &[f32]) -> Vec<f32> {
    OnnxModel::load(bytes, model, row.len()).unwrap().outputs(row).unwrap()
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn the_chosen_output_is_given_whole_and_logits_become_probabilities() {
    let (bytes, row) = (logistic(&[1.0, 2.0], -3.0), [3_f32.ln() + 1.0, 1.0]);
    assert_near(&run(&bytes, &Model::default(), &row), &[0.25, 0.75]);
    assert_near(&run(&bytes, &Model { has_logits: true, ..reading("logit") }, &row), &[0.75]);
    let of_logits = Model { has_logits: true, ..Model::default() };
    assert_near(&run(&identity(F32, &[3]), &of_logits, &[900.0, 900.0, -900.0]), &[0.5, 0.5, 0.0]);
}

#[test]
fn a_row_fits_with_or_without_a_batch_in_either_precision() {
    for element in [F32, F64] {
        for shape in [&[2][..], &[1, 2], &[-1, 2], &[-1, -1]] {
            assert_eq!(
                run(&identity(element, shape), &Model::default(), &[1.5, -2.0]),
                [1.5, -2.0]
            );
        }
    }
}

#[test]
fn a_zipmap_after_a_label_is_read_in_the_order_of_its_classes() {
    for (key, classes) in [
        (I64, Attribute::Ints("classlabels_int64s", &[2, 10])),
        (TEXT, Attribute::Texts("classlabels_strings", &["busy", "idle"])),
    ] {
        let bytes = Graph::default()
            .input("x", F32, &[-1, 2])
            .node("ArgMax", &["x"], "output_label", &[Attribute::Int("axis", 1)])
            .node("ZipMap", &["x"], "output_probability", &[classes])
            .output("output_label", I64)
            .map_output("output_probability", key)
            .model();
        assert_eq!(run(&bytes, &Model::default(), &[0.25, 0.75]), [0.25, 0.75]);
        assert_eq!(run(&bytes, &reading("output_label"), &[0.25, 0.75]), [1.0]);
    }
}

#[test]
fn a_picture_takes_the_models_layout_and_the_deployments_channels() {
    let orange = RgbImage::from_pixel(30, 20, Rgb([255, 102, 0])).into();
    let normalised = ImageInput { mean: [0.5, 0.4, 0.0], deviation: [0.25, 1.0, 2.0], ..PICTURE };
    let with = |channels| ImageInput { channels, ..PICTURE };
    for (bytes, picture, expected) in [
        (means(F32, &[-1, 3, 4, 8], &[2, 3]), PICTURE, &[1.0, 0.4, 0.0][..]),
        (means(F32, &[-1, -1, -1, 3], &[1, 2]), with(Channels::Bgr), &[0.0, 0.4, 1.0]),
        (means(F32, &[3, 4, 8], &[1, 2]), normalised, &[2.0, 0.0, 0.0]),
        (means(U8, &[1, 4, 8, 3], &[1, 2]), PICTURE, &[255.0, 102.0, 0.0]),
        (mean_brightness(1, 4, 8), with(Channels::Gray), &[136.0 / 255.0]),
    ] {
        let mut network = OnnxModel::load(&bytes, &seeing(picture), 0).unwrap();
        assert_near(&network.outputs_of_picture(&orange).unwrap(), expected);
    }
}

#[test]
fn a_mismatch_gives_both_the_model_and_the_deployment() {
    let (usual, three) = (Model::default(), logistic(&[1.0; 3], 0.0));
    let free = Graph::default().input("x", F32, &[-1, -1]).constant("w", &[3, 1], &[1.0; 3]);
    let free = free.node("MatMul", &["x", "w"], "y", &[]).output("y", F32);
    let centred = seeing(ImageInput { mean: [0.5; 3], ..PICTURE });
    for (bytes, model, inputs, expected) in [
        (&three, &usual, 2, "shape [N, 3], but the deployment gives it 2 features"),
        (
            &three,
            &reading("logits"),
            3,
            r#""logits", which the model does not have. Did you mean "logit"?"#,
        ),
        (
            &three,
            &Model { class: Some(2), ..Model::default() },
            3,
            "0 to 1, but the deployment asks for class 2",
        ),
        (
            &mean_brightness(3, 8, 4),
            &seeing(PICTURE),
            0,
            "[N, 3, 8, 4], but the deployment gives it a picture 8 wide and 4 high",
        ),
        (&mean_brightness(1, 4, 8), &seeing(PICTURE), 0, "with 3 channels"),
        (&mean_brightness(1, 4, 8), &usual, 2, "If it takes a picture"),
        (&means(U8, &[1, 4, 8, 3], &[1]), &centred, 0, "takes pixels as bytes"),
        (&identity(I64, &[2]), &usual, 2, "Export it to take f32"),
        (&free.clone().model(), &usual, 2, "of the shape [1, 2], the model failed to run"),
        (&free.input("z", F32, &[1]).model(), &usual, 3, r#"2 inputs ("x", "z")"#),
        (&three[..three.len() / 2].to_vec(), &usual, 3, "cannot be loaded"),
        (&Vec::new(), &usual, 3, "cannot be loaded"),
    ] {
        let error = OnnxModel::load(bytes, model, inputs).unwrap_err();
        assert!(error.to_string().contains(expected) && !error.is_runtime_missing(), "{error}");
    }
}

#[test]
fn nothing_but_finite_numbers_goes_in_or_comes_out() {
    let mut network = OnnxModel::load(&logistic(&[1e30], 0.0), &reading("logit"), 1).unwrap();
    assert_eq!(network.outputs(&[f32::NAN]), Err(OnnxError::NotFinite("input")));
    assert_eq!(network.outputs(&[1e30]), Err(OnnxError::NotFinite("output")));
    assert!(network.outputs(&[]).unwrap_err().to_string().contains("was given 0 features"));
}

#[test]
fn a_model_that_never_gives_a_number_is_refused_and_one_that_only_fails_on_zeros_is_not() {
    let error = OnnxModel::load(&logistic(&[f32::NAN], 0.0), &Model::default(), 1).unwrap_err();
    assert!(error.to_string().contains("not a finite number for any trial input"), "{error}");
    let logarithm = Graph::default().input("x", F32, &[1]).node("Log", &["x"], "y", &[]);
    assert_eq!(run(&logarithm.output("y", F32).model(), &Model::default(), &[1.0]), [0.0]);
}

#[test]
fn a_model_cannot_take_its_weights_from_a_file_on_the_device() {
    let graph = Graph::default().input("x", F32, &[1]).external_constant("w", "model.onnx.data");
    let bytes = graph.node("Add", &["x", "w"], "y", &[]).output("y", F32).model();
    let error = OnnxModel::load(&bytes, &Model::default(), 1).unwrap_err();
    assert!(error.to_string().contains("keeps weights in another file"), "{error}");
}

/// A process loads the runtime only once, so this runs itself again in a new one.
#[test]
fn a_missing_runtime_names_the_way_out_and_is_found_once_it_is_installed() {
    const REAL_LIBRARY: &str = "FOGLINE_TEST_REAL_LIBRARY";
    let load = || OnnxModel::load(&logistic(&[1.0], 0.0), &Model::default(), 1);
    let Some(real) = std::env::var_os(REAL_LIBRARY) else {
        load().unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let line = maps.lines().find(|line| line.contains("libonnxruntime.so")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let again = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(REAL_LIBRARY, &line[line.find('/').unwrap()..])
            .env("FOGLINE_ONNXRUNTIME", folder.path())
            .output();
        let report = String::from_utf8(again.unwrap().stdout).unwrap();
        return assert!(report.contains(" 1 passed"), "{report}");
    };
    let place =
        Path::new(&std::env::var_os("FOGLINE_ONNXRUNTIME").unwrap()).join("libonnxruntime.so");
    let error = load().unwrap_err();
    assert!(error.is_runtime_missing() && error.to_string().contains("deploy/install-onnxruntime"));
    std::fs::write(&place, "not a library").unwrap();
    assert!(load().unwrap_err().to_string().contains("libonnxruntime.so cannot be loaded"));
    std::fs::remove_file(&place).unwrap();
    std::os::unix::fs::symlink(real, place).unwrap();
    assert_eq!(load().unwrap().width(), 2);
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn the_gait_model_gives_the_scores_that_were_recorded_with_it() {
    let data = std::env::var_os("FOGLINE_DATA").filter(|folder| !folder.is_empty());
    let data = data.expect("set FOGLINE_DATA to a folder with gait.onnx");
    let bytes = std::fs::read(Path::new(&data).join("gait.onnx")).unwrap();
    let mut network = OnnxModel::load(&bytes, &reading("probabilities"), 6).unwrap();
    let mut table = Recording::open(&Path::new(&data).join("gait.csv.gz")).unwrap();
    let columns =
        ["model_score", "log_sd", "log_range", "log_low", "log_high", "peak_hz", "log_peak"]
            .map(|name| table.column(name).unwrap());
    let mut rows = 0;
    while let Some(row) = table.next_row().unwrap() {
        let [score, features @ ..] =
            columns.map(|column| row.reading(column).unwrap().get().unwrap());
        assert_near(&network.outputs(&features).unwrap()[1..], &[score]);
        rows += 1;
    }
    assert_eq!(rows, 12_558);
}
