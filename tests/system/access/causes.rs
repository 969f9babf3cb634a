//! Every way not to get in has a message that names it.

use std::fmt::Write;
use std::fs;
use std::time::UNIX_EPOCH;

use fogline_tests::{FakeDate, Mosquitto, Process, agent, free_port};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};

use super::secured::{BrokerKind, SecuredDeployment};
use crate::all_kinds::AllKinds;

/// Somebody else's certificate authority, which writes `NAME.pem` and `NAME.key`.
struct Authority<'a>(&'a AllKinds, CertifiedIssuer<'static, KeyPair>);

impl<'a> Authority<'a> {
    fn new(setup: &'a AllKinds, name: &str) -> Self {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, name);
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().expect("a key"))
            .expect("a certificate");
        setup.folder.write(&format!("{name}.pem"), issuer.pem());
        setup.folder.write(&format!("{name}.key"), issuer.key().serialize_pem());
        Self(setup, issuer)
    }

    fn issue(&self, name: &str, hosts: &[&str], years: [i32; 2]) {
        let mut wanted =
            CertificateParams::new(Vec::from_iter(hosts.iter().map(|it| it.to_string())))
                .expect("host names");
        [wanted.not_before, wanted.not_after] = years.map(|year| date_time_ymd(year, 1, 1));
        wanted.is_ca = IsCa::ExplicitNoCa;
        let key = KeyPair::generate().expect("a key");
        self.0.folder.write(
            &format!("{name}.pem"),
            wanted.signed_by(&key, &self.1).expect("a certificate").pem(),
        );
        self.0.folder.write(&format!("{name}.key"), key.serialize_pem());
    }
}

/// An agent whose `[broker]` has these keys.
fn agent_with(setup: &AllKinds, keys: &str) -> std::process::Command {
    let name = format!("device-{}", fastrand::u64(..));
    let file = format!("deployment = 'works'\ndevice = '{name}'\nbroker = {{ {keys} }}");
    let mut command = agent();
    command.args(["run", "--config"]).arg(setup.folder.write(&format!("{name}.toml"), file));
    command
}

fn in_1970(command: std::process::Command, date: &mut FakeDate) -> Process {
    date.set_offset(86_400 - UNIX_EPOCH.elapsed().expect("a date").as_secs().cast_signed());
    date.start(command)
}

#[test]
fn each_fault_of_a_certificate_or_a_port_is_named() {
    const GOOD: [i32; 2] = [2020, 2200];
    let setup = AllKinds::new("");
    let [ours, theirs] = ["ours", "theirs"].map(|name| Authority::new(&setup, name));
    ours.issue("good", &["127.0.0.1"], GOOD);
    ours.issue("old", &["127.0.0.1"], [2001, 2002]);
    ours.issue("misnamed", &["broker.example", "10.1.2.3"], GOOD);
    ours.issue("nameless", &[], GOOD);
    theirs.issue("foreign", &["127.0.0.1"], GOOD);
    let mut settings = "user root\nallow_anonymous true\n".to_owned();
    let mut listener = |certificate: &str, more: &str| {
        let (port, path) = (free_port(), setup.folder.path(certificate).display().to_string());
        writeln!(
            settings,
            "listener {port} 127.0.0.1\ncertfile {path}.pem\nkeyfile {path}.key\n{more}"
        )
        .unwrap();
        port
    };
    let [good, old, misnamed, nameless, itself] =
        ["good", "old", "misnamed", "nameless", "ours"].map(|it| listener(it, ""));
    let mutual = listener(
        "good",
        &format!("require_certificate true\ncafile {}", setup.folder.path("ours.pem").display()),
    );
    let plain = free_port();
    let _broker = Mosquitto::start_from(plain, &format!("{settings}listener {plain} 127.0.0.1\n"));

    let tls = |port: u16| format!("url = 'mqtts://127.0.0.1:{port}', ca_file = 'ours.pem'");
    let showing =
        |name: &str| format!("{}, cert_file = '{name}.pem', key_file = '{name}.key'", tls(mutual));
    for (keys, cause) in [
        (tls(good), "connected to"),
        (tls(good).replace("ours", "theirs"), "its certificate is not signed by the authority in"),
        (
            tls(old),
            "its certificate expired at 2002-01-01T00:00:00Z, and this machine's clock says",
        ),
        (
            tls(misnamed),
            r#"its certificate is for "broker.example", "10.1.2.3", not for 127.0.0.1"#,
        ),
        (tls(nameless), "its certificate names no host"),
        (tls(itself), "it shows an authority's certificate as its own"),
        (tls(plain), "as a port without TLS does"),
        (format!("url = 'mqtt://127.0.0.1:{good}'"), "it speaks TLS, and mqtt:// is without"),
        (showing("good"), "connected to"),
        (tls(mutual), "it seems to want a client certificate"),
        (showing("foreign"), "it refuses the client certificate"),
        (showing("old"), "the client certificate has expired"),
        (showing("good").replace("good.key", "old.key"), "old.key: it is not the key of"),
        (showing("good").replace("good.key", "good.pem"), "it holds no private key"),
        (tls(good).replace("ours.pem", "ours.key"), "it holds no certificate"),
    ] {
        Process::start(&mut agent_with(&setup, &keys)).wait_for_line(cause);
    }
    for (trusted, cause) in
        [("ours.pem", "connected to"), ("theirs.pem", "an authority that this system trusts")]
    {
        let mut command = agent_with(&setup, &format!("url = 'mqtts://127.0.0.1:{good}'"));
        command.env("SSL_CERT_FILE", setup.folder.path(trusted)).env_remove("SSL_CERT_DIR");
        Process::start(&mut command).wait_for_line(cause);
    }
    in_1970(agent_with(&setup, &tls(good)), &mut FakeDate::default()).wait_for_line(
        "valid only from 2020-01-01T00:00:00Z, and this machine's clock says 1970-01-02",
    );

    // The gateway and `label` have the same settings and words.
    let text = fs::read_to_string(&setup.deployment).unwrap();
    let set_broker =
        |keys: &str| setup.folder.write("works.toml", format!("broker = {{ {keys} }}\n{text}"));
    set_broker(&showing("good"));
    setup.gateway("").wait_for_line("connected to mqtts://");
    set_broker(&tls(old));
    setup.gateway("").wait_for_line("its certificate expired");
    let mut label = Process::start(&mut setup.command("label", "1 --task use --timeout 3s"));
    assert_eq!(label.wait().code(), Some(1));
    assert!(label.wait_for_line("error: ").contains("its certificate expired"));
}

#[test]
fn a_wrong_password_or_scheme_is_named_by_either_broker_and_a_pi_without_the_date_gets_in() {
    for kind in [BrokerKind::Mosquitto, BrokerKind::Embedded] {
        let secured = SecuredDeployment::start(kind);
        let tls = format!(
            "url = 'mqtts://localhost:{}', ca_file = 'access/gateway/ca.pem'",
            secured.port
        );
        let login = format!("{tls}, username = 'device.near@works', password_env = 'PASSWORD'");
        let (right, plain) =
            (secured.password("devices/near"), format!("url = 'localhost:{}'", secured.port));
        for (keys, password, cause) in [
            (&login, &*right, "connected to"),
            (
                &login,
                "hunter2",
                r#"it refuses the user name or the password of "device.near@works""#,
            ),
            (&tls, "hunter2", "it does not let anonymous clients in"),
            (&plain, "hunter2", "it speaks TLS, and mqtt:// is without"),
        ] {
            let mut command = agent_with(&secured.setup, keys);
            command.env("PASSWORD", password).env("FOGLINE_LOG", "trace");
            // The embedded broker refuses a will that is not the account's own.
            let agent = Process::start(command.args(["--device", "near"]));
            agent.wait_for_line(cause);
            assert!(!agent.output().contains(password));
        }
        in_1970(secured.agent_command("far", ""), &mut FakeDate::default())
            .wait_for_line("has its role");
        if matches!(kind, BrokerKind::Embedded) {
            secured.gateway.wait_for_line(r#"it has the wrong password for "device.near@works""#);
            assert!(!secured.gateway.output().contains("hunter2"));
        }
    }
}

#[test]
fn an_mqtt_input_uses_its_agents_account_over_tls() {
    let secured = SecuredDeployment::start(BrokerKind::Mosquitto);
    secured.provision("zigbee --client --write zigbee2mqtt/#");
    secured.provision("near --read zigbee2mqtt/#");
    fogline_tests::wait_for("the broker to know the new account", || {
        let mut publish = secured.tool("mosquitto_pub", "clients/zigbee");
        publish
            .args(["-r", "-t", "zigbee2mqtt/lab", "-m", r#"{"co2":742}"#])
            .output()
            .unwrap()
            .status
            .success()
            .then_some(())
    });
    let path = secured.setup.folder.path("access/devices/near/device.toml");
    let input = "[inputs.lab]\nmqtt = 'zigbee2mqtt/lab'\nretained = true\nfeatures.co2 = 'co2'\n";
    fs::write(&path, fs::read_to_string(&path).unwrap() + input).unwrap();
    Process::start(agent().args(["record", "--period", "100ms", "--config"]).arg(path))
        .wait_for_line(",742");
}
