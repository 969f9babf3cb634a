use super::{assert_refused, each_row, gzip, layout, read, read_with};
use crate::recording::layout::Layout;

const CLEAN: [[Option<f32>; 2]; 2] = [[Some(1.0), Some(2.5)], [Some(3.0), None]];

fn utf_16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn every_way_of_saving_a_table_reads_the_same() {
    for saved in [
        &b"a,b\n1,2.5\n3,\n"[..],
        b"\xef\xbb\xbfa,b\r\n1,2.5\r\n3,",
        b"a;b\r1;2.5\r3;\r",
        "\n b\t a\t\"x,y,z\"\n\n2.5 \t 1\tÿ\n\t\t\nNA\t\"3\"\t\n".as_bytes(),
        b"a,b,note\n1,2.5,5\" wide\n3,,\"two\nlines\n\"",
        &gzip("a,b\n1,2.5\n3,\n"),
        &utf_16("\u{feff}a\tb\r\n1\t2.5\r\n3\t\r\n", u16::to_le_bytes),
        &utf_16("\u{feff}a,b\n1,2.5\n3,", u16::to_be_bytes),
        "A ,\u{a0}B\n1,2.5\n3,\n".as_bytes(),
        b"a|b\n1|2.5\n3|\n",
        b"\"a\", \"b\"\n\"1\", \"2.5\"\n\"3\", \"\"\n",
        b"  a    b\n  1 \t2.5\n  3   NA\n",
        b"# a b\n1 2.5\n3 nan\n",
        b"time a b\n2026-03-02 08:15:00 1 2.5\n2026-03-02 08:16:00 3 NA\n",
        b"Temp, C;a;b\n1,5;1;2,5\n2,5;3;\n",
        b"sep=:\na:b\n1:2.5\n3:\n",
        b"a,b,\n1,2.5,\n3,,\n",
        b"a,b\n1,2.5,\n3,,\n",
        b"a;b;;\n1;2.5\n3;\n;;;\n",
        b"a,b,note,note\n1,2.5,x,y\n3,,x,y\n",
        b"a,b\n1,2.5\n\0\0\0\x003,\n",
    ] {
        assert_eq!(read(saved), Ok(CLEAN.into()), "{}", String::from_utf8_lossy(saved));
    }
}

#[test]
fn titles_units_comments_and_sums_are_not_data() {
    for saved in [
        "Lab 3, first floor, east, March\n\na,b\n1,2.5\n3,\n",
        "Lab 3,,\n,,\na,b,c\n1,2.5,0\n3,,0\n",
        "Site,Lab\nInterval,60\n\na,b\n1,2.5\n3,\n",
        "Logger 7 at the east door\na b\n1 2.5\n3 NA\n",
        "Air,Air,Door\na,b,c\n1,2.5,0\n3,,0\n",
        "a,b\n-,-\n1,2.5\n3,\n",
        "a,b\n°C,ppm\n1,2.5\n3,\n",
        "TOA5,lab,CR1000,1,2,3\nTIMESTAMP,a,b\nTS,Volts,Deg C\n,Smp,Avg\n2026-03-02 08:15,1,2.5\n2026-03-02 08:16,3,NAN\n",
        "TOA5,lab,CR1000,std\nTIMESTAMP,RECORD,a,b\nTS,RN,Volts,Deg C\n2026-03-02 08:15,0,1,2.5\n2026-03-02 08:16,1,3,NAN\n",
        "Fridge,Time,a,b,Serial Number\n1,2026-03-02 08:15,1,2.5,010012345\n2,2026-03-02 08:16,3,\n",
        "# saved by, hand\na,b\n1,2.5\n# restarted\n3,\nTotal,2.5\n",
        "```csv\na,b\n1,2.5\n3,\n```\n",
        "a,b\n1,2.5\n\u{feff}a,b\n3,\n",
        "a,b\n1,2.5\n\nB,A\n,3\n",
    ] {
        assert_eq!(read(saved), Ok(CLEAN.into()), "{saved}");
    }
}

#[test]
fn a_first_row_with_a_mistake_is_not_taken_for_units() {
    let saved = "a,b\nhigh,low\n1,2.5\n3,\n";
    assert_refused(read(saved), &[r#"FILE:2: "high""#, "data_line"]);
    assert_eq!(read_with(saved, &[("data_line", "3")]), Ok(CLEAN.into()));
    assert_refused(read("a,b\n1,2\n####,3\n4,5\n"), &["FILE:3: \"####\""]);
}

#[test]
fn row_names_are_passed_over_only_when_nothing_else_explains_the_extra_cell() {
    for saved in [
        "\"a\",\"b\"\n\"7\",1,2.5\n\"5\",3,NA\n",
        "a b\n1 1 2.5\n2 3 NA\n",
        ",a,b\n0,1,2.5\n1,3,\n",
    ] {
        assert_eq!(read(saved), Ok(CLEAN.into()), "{saved}");
    }
    assert_refused(
        read("a,b\n1,21,5\n2,21,7\n"),
        &["FILE:2: the row has 3", "row_names", "quotes"],
    );
    assert_eq!(read_with("a,b\nx,1,2.5\ny,3,\n", &[("row_names", "true")]), Ok(CLEAN.into()));
    assert_refused(read("a,b\n1,2\n1,2\n1,2\n1,5,\n1,2\n"), &["FILE:5: the row has 3"]);
}

#[test]
fn rows_above_a_wider_header_are_not_dropped_as_a_title() {
    let saved = format!("a,b\n1,2\n\na,b,c,d\n{}", "1,2,3,4\n".repeat(9));
    assert_refused(read(saved), &["FILE:4: the row has 4 fields, but the header has 2"]);
}

#[test]
fn a_header_can_be_placed_or_said_to_be_absent() {
    assert_eq!(
        read_with("5\" \"x,y\nc,d\na,b\n1,2.5\n3,\n", &[("header_line", "3")]),
        Ok(CLEAN.into())
    );
    let bare = "1,2.5,busy\n3,4,busy\n";
    assert_refused(read(bare), &["FILE:1: this row has values", "header_line"]);
    let seconds = each_row(bare, &layout(&[("header_line", "0")]), ["column2"], |row, [second]| {
        Ok(row.reading(second)?.get())
    });
    assert_eq!(seconds, Ok(vec![Some(2.5), Some(4.0)]));
}

#[test]
fn text_is_decoded_wherever_a_read_cuts_it() {
    let texts = |bytes: &[u8], layout: &Layout, name| {
        each_row(bytes, layout, [name], |row, [column]| {
            Ok((row.line(), row.text(column)?.to_owned()))
        })
    };
    let long = format!("Büro,n\r\n{}", "é€,10\r\n".repeat(50_000));
    let expected: Vec<_> = (2..50_002).map(|line| (line, "é€".to_owned())).collect();
    let legacy = encoding_rs::WINDOWS_1252.encode(&long).0;
    for saved in [long.as_bytes(), &utf_16(&format!("\u{feff}{long}"), u16::to_le_bytes)] {
        assert!(texts(saved, &Layout::default(), "BU\u{308}RO").unwrap() == expected);
    }
    assert!(texts(&legacy, &layout(&[("encoding", "windows-1252")]), "Büro").unwrap() == expected);
    let russian = encoding_rs::WINDOWS_1251.encode("свет,n\nда,1\n").0;
    assert_refused(texts(&russian, &Layout::default(), "свет"), &["recording.encoding"]);
    let set = layout(&[("encoding", "windows-1251")]);
    assert_eq!(texts(&russian, &set, "свет"), Ok(vec![(2, "да".to_owned())]));
}

#[test]
fn text_that_is_not_utf_8_is_refused_at_its_line_with_the_encoding_that_reads_it() {
    let late = [&b"a,b,note\r\n"[..], &b"1,2,\r\n".repeat(50_000), b"\r\n3,4,\xb0C\r\n"].concat();
    for (saved, place, encoding) in [
        (&b"A ,\xa0B\n1,2.5\n3,\n"[..], "FILE:1: this is not UTF-8 text", "windows-1252"),
        (b"Lab\n\na;b;c\n1;2;\xff\n", "FILE:4: ", "windows-1252"),
        (b"a,b,c\n1,2,\xc3", "FILE:2: ", "windows-1252"),
        (b"{\"a\":1,\n\"b\":2,\"c\":\"\xe9\"}", "FILE:2: ", "windows-1252"),
        (&late, "FILE:50003: ", "windows-1252"),
        (&utf_16("a,b\n1,2.5\n3,", u16::to_be_bytes), "line 1", "utf-16be"),
        (&utf_16("a,b\n1,2.5\n3,", u16::to_le_bytes), "line 1", "utf-16le"),
    ] {
        assert_refused(read(saved), &[place, "--encoding", &format!("encoding = {encoding:?}")]);
        assert_eq!(read_with(saved, &[("encoding", encoding)]).unwrap()[0][0], Some(1.0));
    }
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    let endless = format!("a,b\n1,2\n\"{}", "x\n".repeat(1 << 20));
    let zipped = gzip("a,b\n1,2\n");
    for (bytes, start) in [
        (&b"a,b\n1,2\n3,x\n"[..], r#"FILE:3: "x" in column "b" is not a number"#),
        (b"a,b\r\n\r\n1,2\r\n\r\n3,x", r#"FILE:5: "x" in column "b" is not a number"#),
        (b"Title\n\na;b\n1;% 2\n", r#"FILE:4: "% 2" in column "b" is not a number"#),
        (b"a,b\n1,2\n\"3\n\",4,5\n", "FILE:3: the row has 3 fields, but the header has 2"),
        (b"a,b,note\n1,2,\n\n3,4,\"ajar\n5,6,", "FILE:4: a quote is opened in this row"),
        (b"a,bb\n", r#"which the header at FILE:1 does not have. Did you mean "bb"?"#),
        (b"a,b,a\n", "which the header at FILE:1 has twice. Name one of \"a_1\", \"a_2\""),
        (b"\n\n", "FILE: it is empty"),
        (b"PK\x03\x04\x14\0", "FILE: it is a zip archive"),
        (b"\x7fELF\x02\x01\x01\0", "FILE: it is not text"),
        (endless.as_bytes(), "FILE:3: cannot read on: the row is longer than the limit of 1 MiB"),
        (&zipped[..zipped.len() - 6], "FILE:3: cannot read on"),
        (
            ",".repeat(20_000).replacen(',', "a,", 1).as_bytes(),
            "FILE:1: the header has 20001 columns",
        ),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn columns_of_one_name_are_numbered() {
    let names = ["Temp_2", "Temp_1", "Temp_3"];
    let rows = each_row("Temp,Temp_1,Temp\n1,2,3\n", &Layout::default(), names, |row, columns| {
        Ok(columns.map(|it| row.reading(it).unwrap().get().unwrap()))
    });
    assert_eq!(rows, Ok(vec![[1.0, 2.0, 3.0]]));
}

#[test]
fn the_serial_monitors_time_prefix_becomes_seconds_that_run_through_midnight() {
    for lines in [
        ["a,b", "1,2.5", "3,"],
        ["a\tb", "1\t2.5", "3\t"],
        ["a b", "1 2.5", "3 nan"],
        ["", r#"{"a":1,"b":2.5}"#, r#"{"a":3}"#],
    ] {
        let times = ["23:59:58.000", "23:59:59.250", "00:00:01.000"];
        let saved = String::from_iter(
            times.iter().zip(lines).map(|(time, line)| format!("{time} -> {line}\r\n")),
        );
        assert_eq!(read(&saved), Ok(CLEAN.into()), "{saved}");
        let seconds = each_row(&saved, &Layout::default(), ["seconds"], |row, [it]| {
            Ok(row.reading(it)?.get())
        });
        assert_eq!(seconds, Ok(vec![Some(86_399.25), Some(86_401.0)]));
    }
}
