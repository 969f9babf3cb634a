//! A broker's URL. One that is taken must read back the same.

#![no_main]

use fogline_io::mqtt::BrokerAddress;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(address) = String::from_utf8_lossy(input).parse::<BrokerAddress>() {
        assert_eq!(address.to_string().parse(), Ok(address));
    }
});
