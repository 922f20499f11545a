//! The smallest useful provider: a `Note` is a JSON file in a folder.

use std::{collections::BTreeMap, io, path::PathBuf};

use corbel_provider::{
    Context, Credentials, Differences, Effect, Error, Kind, Marks, Observed, Password, Provider, Reason, Result,
    SecretRef, State,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::fs;

pub(crate) struct Notes;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The folder that holds the notes.
    folder: PathBuf,
}

impl Provider for Notes {
    const GROUP: &'static str = "notes.example.org";

    type Config = Config;
    type Connection = PathBuf;

    fn secrets(_: &Config) -> Vec<&SecretRef> {
        Vec::new()
    }

    async fn connect(&self, config: &Config, credentials: &Credentials) -> Result<PathBuf> {
        // The folder is on the controller's own disk, so a tenant must not choose it.
        if !credentials.is_cluster_wide() {
            return Err(Error::stop(Reason::InvalidProviderConfig, "use a ClusterProviderConfig"));
        }
        Ok(config.folder.clone())
    }
}

pub(crate) struct Note;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Parameters {
    /// What the note says.
    text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Observation {
    /// Where the note is.
    path: PathBuf,
}

/// The content of a file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    text: String,
    marks: BTreeMap<String, String>,
}

impl Kind for Note {
    const KIND: &'static str = "Note";
    const PLURAL: &'static str = "notes";
    const DESCRIPTION: &'static str = "A text in a file.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[("text", Effect::InPlace)];

    type Provider = Notes;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Stored;

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let path = path(cx)?;
        let stored: Stored = match fs::read(&path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            content => serde_json::from_slice(&content.map_err(failed)?).map_err(|error| failed(error.into()))?,
        };
        let mut differences = Differences::default();
        differences.value("text", Some(&cx.parameters.text), Some(&stored.text));
        Ok(Some(Observed {
            state: State::Available,
            marks: Marks::from_pairs(stored.marks.iter().map(|(key, value)| (key.as_str(), value.as_str()))),
            at_provider: Observation { path },
            differences: differences.0,
            pending: Vec::new(),
            live: stored,
        }))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let draft = draft(cx, &cx.parameters.text, marks).await?;
        // Unlike a rename, a link fails if the name is taken.
        let linked = fs::hard_link(&draft, path(cx)?).await;
        linked.and(fs::remove_file(draft).await).map_err(failed)
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        fs::rename(draft(cx, &cx.parameters.text, &observed.marks).await?, path(cx)?).await.map_err(failed)
    }

    async fn delete(cx: &Context<'_, Self>, _: &Observed<Self>) -> Result<()> {
        fs::remove_file(path(cx)?).await.map_err(failed)
    }

    async fn mark(cx: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        fs::rename(draft(cx, &observed.live.text, marks).await?, path(cx)?).await.map_err(failed)
    }
}

/// An annotation can set the name to anything, so it is checked like any other input.
fn path(cx: &Context<'_, Note>) -> Result<PathBuf> {
    if !cx.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(Error::stop(Reason::InvalidName, "a note's name has only letters, digits and hyphens"));
    }
    Ok(cx.connection.join(cx.name).with_extension("json"))
}

/// Writes a whole file under another name, so that a crash never leaves half a note.
async fn draft(cx: &Context<'_, Note>, text: &str, marks: &Marks) -> Result<PathBuf> {
    let marks = marks.pairs().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let draft = path(cx)?.with_extension(cx.object.uid());
    fs::write(&draft, serde_json::json!(Stored { text: text.to_owned(), marks }).to_string()).await.map_err(failed)?;
    Ok(draft)
}

fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::AlreadyExists => Error::wait(Reason::AlreadyExists, error.to_string()),
        io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidData => Error::stop(Reason::Refused, error.to_string()),
        _ => Error::retry(Reason::Unavailable, error.to_string()),
    }
}
