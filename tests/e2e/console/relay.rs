//! A way to the API server that a test can slow down and cut.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// How long each reply is held back; nothing while the way is cut.
pub(super) type Line = watch::Sender<Option<Duration>>;

/// Leads `kubeconfig` through a new relay.
pub(super) async fn start(kubeconfig: &mut Value) -> Line {
    let (listener, (line, state)) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(Some(Duration::ZERO)));
    let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
    let target = server.as_str().unwrap().trim_start_matches("https://").to_owned();
    *server = json!(format!("https://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(carry(client, target.clone(), state.clone()));
        }
    });
    line
}

async fn carry(mut client: TcpStream, target: String, state: watch::Receiver<Option<Duration>>) -> std::io::Result<()> {
    let (mut server, mut cut) = (TcpStream::connect(target).await?, state.clone());
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let replies = async {
        let mut buffer = vec![0; 1 << 20];
        while let count @ 1.. = from_server.read(&mut buffer).await? {
            let delay = state.borrow().unwrap_or_default();
            tokio::time::sleep(delay).await;
            to_client.write_all(&buffer[..count]).await?;
        }
        Ok(())
    };
    tokio::select! {
        _ = cut.wait_for(Option::is_none) => Ok(()),
        sent = tokio::io::copy(&mut from_client, &mut to_server) => sent.map(drop),
        received = replies => received,
    }
}
