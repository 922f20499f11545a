//! `corbel ui`: the console, for a browser on this machine.

use std::{
    io::{self, IsTerminal},
    net::{Ipv4Addr, TcpListener},
    process::ExitCode,
};

use anyhow::Context;
use corbel_console::{Console, Previewer};
use corbel_functions::FunctionArgs;
use kube::config::Kubeconfig;

use super::plan;
use crate::{
    cluster::connect,
    offline::{note, print},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1; a free one, if omitted
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and start no browser
    #[arg(long)]
    no_open: bool,
    /// Start in this namespace [default: all if you may see them, else the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    functions: FunctionArgs,
}

pub(crate) async fn run(Args { port, no_open, namespace, functions }: Args) -> anyhow::Result<ExitCode> {
    let (cluster, port) = (connect().await?, port.unwrap_or_default());
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| format!("cannot listen on port {port}"))?;
    let context =
        Kubeconfig::read().ok().and_then(|config| config.current_context).unwrap_or("this cluster".to_owned());
    let previewer: Previewer =
        Box::new(move |claim| plan::of_objects(vec![claim], &functions).map_err(|error| format!("{error:#}")));
    let console = Console::new(cluster, context, namespace, previewer, listener.local_addr()?.port()).await;

    let address = console.invite();
    print(&format!("{address}\n"))?;
    note("The address lets one browser in, once. Enter prints another, and Ctrl-C stops the console.");
    if !no_open && let Err(error) = open::that_detached(&address) {
        note(&format!("No browser could be started ({error}), so open the address yourself."));
    }
    if io::stdin().is_terminal() {
        let console = console.clone();
        let invite = move |_| print(&format!("{}\n", console.invite()));
        std::thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(invite));
    }
    console.serve(listener).await?;
    Ok(ExitCode::SUCCESS)
}
