use std::net::Ipv4Addr;
use std::time::Duration;

use bytes::BytesMut;
use fogline_io::mqtt::{Frame, Frames, NoDelayStream};
use rumqttc::{Connect, LastWill, Packet, Publish, QoS, Subscribe};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

async fn start_open() -> (SocketAddr, watch::Receiver<Router>) {
    start((Ipv4Addr::LOCALHOST, 0).into(), watch::channel(BrokerAuth::default()).1).await.unwrap()
}

fn connect(id: &str) -> Packet {
    Packet::Connect(Connect::new(id))
}

fn publish(topic: &str) -> Packet {
    Packet::Publish(Publish::new(topic, QoS::AtMostOnce, "x"))
}

fn subscribe(filter: &str) -> Packet {
    Packet::Subscribe(Subscribe { pkid: 1, ..Subscribe::new(filter, QoS::AtMostOnce) })
}

async fn send(address: SocketAddr, packets: &[Packet]) -> Frames<NoDelayStream> {
    send_on(NoDelayStream::new(TcpStream::connect(address).await.unwrap()).unwrap(), packets).await
}

async fn send_on(mut stream: NoDelayStream, packets: &[Packet]) -> Frames<NoDelayStream> {
    let mut bytes = BytesMut::new();
    packets.iter().for_each(|packet| _ = packet.write(&mut bytes, usize::MAX).unwrap());
    stream.write_all(&bytes).await.unwrap();
    Frames::new(stream)
}

/// The topic of the next message, or `None` if the broker hangs up first.
async fn next_topic(client: &mut Frames<NoDelayStream>) -> Option<String> {
    loop {
        let frame = timeout(PATIENCE, client.next()).await.unwrap().ok()?;
        if let Frame::Packet(Packet::Publish(publish)) = frame {
            return Some(publish.topic);
        }
    }
}

async fn listener(address: SocketAddr) -> Frames<NoDelayStream> {
    let mut client = send(address, &[connect("listener"), subscribe("#"), publish("ready")]).await;
    assert_eq!(next_topic(&mut client).await.as_deref(), Some("ready"));
    client
}

#[tokio::test]
async fn what_the_router_cannot_take_never_reaches_it() {
    let (front, router) = start_open().await;
    let mut listener = listener(front).await;
    let last_will = Some(LastWill::new("é/x", "x", QoS::AtMostOnce, false));
    let confirmed = Publish { pkid: 1, ..Publish::new("é/x", QoS::AtLeastOnce, "x") };
    let hung_up_on = [
        vec![Packet::Connect(Connect { last_will, ..Connect::new("a") })],
        vec![connect("b/c")],
        vec![connect("b/c")],
        vec![connect("d"), Packet::Publish(confirmed)],
        vec![connect("e"), subscribe("$share/group/x")],
        vec![connect("f"), connect("f")],
        vec![publish("early")],
    ];
    for packets in hung_up_on {
        assert_eq!(next_topic(&mut send(front, &packets).await).await, None, "{packets:?}");
    }
    let passed_over = [connect("g"), publish("é/x"), publish(""), publish("a/#"), publish("x/é")];
    let _sender = send(front, &passed_over).await;
    assert_eq!(next_topic(&mut listener).await.as_deref(), Some("x/é"));
    assert!(!router.has_changed().unwrap());
}

#[tokio::test]
async fn a_router_that_dies_or_locks_everybody_out_is_replaced_behind_the_same_address() {
    let (front, mut router) = start_open().await;
    for (id, packets, times) in [("a", vec![publish("é/x")], 1), ("b/c", vec![], 2)] {
        let mut before = listener(front).await;
        let unguarded = router.borrow().clone();
        for _ in 0..times {
            let stream = unguarded.connect(Connect::new(id)).await.unwrap();
            assert_eq!(next_topic(&mut send_on(stream, &packets).await).await, None);
        }
        timeout(PATIENCE, router.changed()).await.unwrap().unwrap();
        assert_eq!(next_topic(&mut before).await, None);
    }
    listener(front).await;
}

#[tokio::test]
async fn the_router_lets_in_nobody_but_the_front() {
    let (_, router) = start_open().await;
    let behind = router.borrow().address;
    let mut client = send(behind, &[connect("a"), subscribe("#"), publish("ready")]).await;
    assert_eq!(next_topic(&mut client).await, None);
}
