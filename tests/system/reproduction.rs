//! `hdsm` and `podsm` against their published figures.

use fogline_tests::Stream;

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn occupancy_comes_out_as_published_at_every_trouble_factor() {
    let stream = Stream::occupancy();
    for (published, tolerance) in stream.published.into_iter().zip([0.35, 0.25, 0.25]) {
        let hdsm = stream.measure(published.factor, "--set method=hdsm");
        let podsm = stream.measure(published.factor, "--set method=podsm --set gate=published");
        let found = format!("hdsm {hdsm:?} and podsm {podsm:?} against {published:?}");
        assert!(hdsm.0 >= published.hdsm.0 - 1.5, "{found}");
        assert!((hdsm.1 / published.hdsm.1 - 1.0).abs() <= tolerance, "{found}");
        assert!(podsm.0 >= published.podsm.0 - 2.5, "{found}");
        assert!(podsm.1 <= 0.8 * hdsm.1, "{found}");
    }
}

#[test]
fn generated_sea_is_learned_about_as_well_as_published() {
    let stream = Stream::sea(1);
    let published = stream.published[2];
    let (accuracy, _) = stream.measure(published.factor, "--set method=hdsm");
    assert!(accuracy >= published.hdsm.0 - 1.5, "{accuracy} against {published:?}");
}
