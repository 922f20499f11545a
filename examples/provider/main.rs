//! A provider as a program of its own. With the argument `crds` it prints its CRDs; without, it runs.

mod notes;

use std::time::Duration;

use corbel_provider::{Kinds, Options};
use corbel_runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::notes::{Note, Notes};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("crds") {
        for crd in Kinds::default().with::<Note>().crds() {
            println!("{}", serde_json::to_string(&crd)?);
        }
        return Ok(());
    }
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    tracing_subscriber::fmt().init();
    let runtime = Runtime::new(kube::Client::try_default().await?, std::env::var("CORBEL_INSTALLATION_ID")?);
    let options = Options { take_over: false, poll_interval: Duration::from_secs(10), stop: CancellationToken::new() };
    Kinds::default().with::<Note>().run(Notes, runtime, options).await;
    Ok(())
}
