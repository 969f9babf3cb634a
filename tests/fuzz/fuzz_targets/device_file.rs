//! A device file. It is only read: nothing that it names is run or connected to.

#![no_main]

use std::io::Write;

use fogline_agent::device_file::DeviceFile;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(input).expect("room for the input");
    if let Err(error) = DeviceFile::load(file.path()) {
        let name = file.path().display().to_string();
        assert!(error.to_string().starts_with(&name), "{error} names no place");
    }
});
