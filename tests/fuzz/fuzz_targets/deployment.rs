//! A deployment file. One that is taken must start, and open the snapshot that it writes.

#![no_main]

use fogline_gateway::fuzzing::FuzzedGateway;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match FuzzedGateway::new(&String::from_utf8_lossy(input), 0) {
        Ok(mut gateway) => {
            let [snapshots, _] = gateway.store();
            assert_eq!(gateway.recover(&snapshots[0], &[]), Ok(()));
        }
        Err(error) => assert!(error.starts_with("fuzz.toml"), "{error} names no place"),
    }
});
