//! Starting and stopping within one process. `tests/system/brokers` has what clients see.

use std::net::Ipv4Addr;
use std::time::Duration;

use fogline_io::mqtt::{Connection, Incoming, Session, Will};
use tokio::time::timeout;

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);
const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

async fn start(listen: impl Into<SocketAddr>, state: Option<&Path>) -> io::Result<EmbeddedBroker> {
    EmbeddedBroker::start(listen.into(), BrokerAuth::default(), state).await
}

/// A client that is subscribed to everything, and leaves a retained will.
async fn connect(broker: &EmbeddedBroker) -> Connection {
    let will = Will { topic: "will".to_owned(), payload: b"gone".to_vec(), is_retained: true };
    let session = Session {
        client_id: "a".to_owned(),
        keep_alive: PATIENCE,
        filters: vec!["#".to_owned()],
        will: Some(will),
    };
    let mut connection = Connection::open(broker.address.into(), session);
    assert!(matches!(next(&mut connection).await, Incoming::Connected));
    connection
}

async fn next(connection: &mut Connection) -> Incoming {
    timeout(PATIENCE, connection.next()).await.unwrap()
}

async fn next_topic(connection: &mut Connection) -> String {
    match next(connection).await {
        Incoming::Message { topic, .. } => topic,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_stopped_broker_frees_its_port_and_leaves_its_retained_messages_to_the_next() {
    let state = tempfile::tempdir().unwrap();
    let first = start(ANY_PORT, Some(state.path())).await.unwrap();
    let (address, mut client) = (first.address, connect(&first).await);
    client.retain(("kept".to_owned(), b"x".to_vec()));
    assert_eq!(next_topic(&mut client).await, "kept");
    let taken = start(address, None).await.err().unwrap();
    assert_eq!(taken.kind(), io::ErrorKind::AddrInUse);

    first.stop().await;
    assert!(matches!(next(&mut client).await, Incoming::Disconnected));
    client.close().await;
    let without_state = start(address, None).await.unwrap();
    let second = start(ANY_PORT, Some(state.path())).await.unwrap();
    let mut client = connect(&second).await;
    let mut topics = [next_topic(&mut client).await, next_topic(&mut client).await];
    topics.sort();
    assert_eq!(topics, ["kept", "will"]);

    let mut client = connect(&without_state).await;
    client.publish("first".to_owned(), b"x".to_vec());
    assert_eq!(next_topic(&mut client).await, "first");
}

#[tokio::test]
async fn a_broker_whose_handle_is_dropped_goes_on() {
    let broker = start(ANY_PORT, None).await.unwrap();
    let mut client = connect(&broker).await;
    drop(broker);
    for topic in ["a", "b"] {
        client.publish(topic.to_owned(), b"x".to_vec());
        assert_eq!(next_topic(&mut client).await, topic);
    }
}
