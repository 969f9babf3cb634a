//! Line protocol, Arduino's pairs, units, and bytes that are not UTF-8.

use super::live::{Folder, expect};
use super::{Rig, START_S};
use crate::inputs::message::{BadMessage, RowHeader, decode};

#[test]
fn line_protocol_is_read_by_its_keys() {
    let mut rig = Rig::reading(&["t", "n", "u", "door open", "s"]);
    let line = r#"my\ air,host=pi t=-2.5e1,n=-3i,u=4u,door\ open=true,s="1, =",x="a b""#;
    assert_eq!(rig.hear(line), [Some(-25.0), Some(-3.0), Some(4.0), Some(1.0), None]);
    assert_eq!(Vec::from_iter(&rig.router.counts.unknown_fields), ["x"]);
    assert_eq!(rig.hear(r"my\ air,host=pi t=nan,n=5i")[..2], [None, Some(5.0)]);
}

#[test]
fn a_bad_line_of_a_batch_is_counted_and_spoils_no_other() {
    let mut rig = Rig::reading(&["idle", "used"]);
    let batch = "# metrics\r\ncpu,host=pi idle=97.5\r\ndisk,host=pi fr\r\nmem,host=pi used=12i\r\n";
    assert_eq!(rig.hear(batch), [Some(97.5), Some(12.0)]);
    assert_eq!((rig.router.counts.read, rig.router.counts.unreadable), (2, 1));
}

#[test]
fn a_lines_timestamp_dates_it_in_every_precision() {
    for zeros in ["", "000", "000000", "000000000"] {
        let mut rig = Rig::reading(&["t"]);
        assert_eq!(rig.hear_retained(&format!("air t=1 {}{zeros}", START_S - 800)), [Some(1.0)]);
        assert_eq!([99, 101].map(|second| rig.at(second).read()[0]), [Some(1.0), None]);
    }
}

#[test]
fn what_arduino_sketches_print_is_read() {
    for line in [
        "t:21.5,h:40",
        "t:21.5 h:40",
        "t=21.5 h=40",
        "t:21.5,h:40,",
        "t:21.5, h:40\tp:3",
        "t = 21.5 *C h = 40 %",
        "h: 40.00%  t: 21.50°C  Heat index: 22°C",
        "at: 12:30:01 | t: 21.5 | h: 40",
        ">t:21.5,>h:40",
        "12:00:01.250 -> t:21.5,h:40",
        "12:00:01.250 -> 21.5,40",
        "21.5 40",
        "21,5 °C;40 %",
    ] {
        let mut rig =
            Rig::new("stdin = true\ncolumns = ['t', 'h']\nfeatures = { t = 't', h = 'h' }");
        assert_eq!(rig.hear(line), [Some(21.5), Some(40.0)], "{line}");
    }
    assert_eq!(Rig::reading(&["Room temp"]).hear("Room temp=21,h=40"), [Some(21.0)]);
    assert_eq!(Rig::reading(&["Heat index"]).hear("t: 21 °C  Heat index: 22 °C"), [Some(22.0)]);
}

#[test]
fn a_unit_after_a_number_is_dropped_and_other_text_is_no_number() {
    for (text, value) in [
        ("21.5 °C", 21.5),
        ("45%", 45.0),
        ("-3.3V", -3.3),
        ("5A", 5.0),
        ("40dB", 40.0),
        ("1e3hPa", 1_000.0),
        ("9.8\u{a0}m/s2", 9.8),
        ("12 µg/m³", 12.0),
        ("45 % RH", 45.0),
    ] {
        assert_eq!(Rig::reading(&["."]).hear(text), [Some(value)], "{text}");
        assert_eq!(Rig::reading(&["a"]).hear(format!(r#"{{"a":"{text}"}}"#)), [Some(value)]);
    }
    for text in
        ["0xFF", "28ab", "4k7", "1 h 20 min", "1 013 hPa", "1.2.3a", "12:30", "2026-03-02T08", "5-"]
    {
        assert_eq!(Rig::reading(&["a"]).hear(format!(r#"{{"a":"{text}"}}"#)), [None], "{text}");
    }
}

#[test]
fn values_in_two_units_are_never_one_series() {
    let mut rig = Rig::reading(&["."]);
    let read = ["1 X", "2 mV", "3 mV", "4 mV", "5 V", "6 V", "7 V", "8 V", "9 mV"]
        .map(|it| rig.hear(it)[0]);
    assert_eq!(read, [Some(1.0), None, Some(3.0), Some(4.0), None, None, None, None, Some(9.0)]);
}

#[test]
fn a_byte_that_is_not_utf8_spoils_only_its_own_field() {
    for (message, t) in [
        (&b"{\"unit\":\"\xb0C\",\"t\":21.5,\"h\":40}"[..], Some(21.5)),
        (b"{\"t\":2\xff.5,\"h\":40}", None),
        (b"t:21.5\xb0C,h:40", Some(21.5)),
        (b"t:2\xff,h:40", None),
        (b"t:2\xff.5,h:40", None),
        (b"\xff,40", None),
        (b"air,room=k\xfcche t=21.5,h=40", Some(21.5)),
    ] {
        let mut rig = Rig::new("mqtt = 't'\ncolumns = ['t', 'h']\nfeatures = { t = 't', h = 'h' }");
        rig.hear("1,1");
        assert_eq!(rig.hear(message), [t, Some(40.0)], "{}", message.escape_ascii());
    }
    for noise in [&b"\xf8\x80x\xfe"[..], b"\x80,\xe0\x1c", b"\x80"] {
        assert_eq!(decode(noise, &mut RowHeader::default()), [Err(BadMessage::NotText)]);
    }
}

#[test]
fn a_program_may_print_latin1_and_line_protocol() {
    let folder = Folder::new();
    let mut inputs = folder.start(
        r"inputs.a = { command = ['printf', 't:21.5 \260C\nair,host=pi h=40i\n'], features = { t = 't', h = 'h' } }",
    );
    expect(&mut inputs, "t", Some(21.5));
    expect(&mut inputs, "h", Some(40.0));
}
