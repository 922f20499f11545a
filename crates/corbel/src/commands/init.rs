//! `corbel init`: a new API that passes `check` and `test`.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use corbel_authoring::{Project, Report, read_documents, to_yaml};

use crate::offline;

const FILES: [(&str, &str); 4] = [
    ("definition.yaml", include_str!("../../scaffold/definition.yaml")),
    ("composition.yaml", include_str!("../../scaffold/composition.yaml")),
    ("composition.test.yaml", include_str!("../../scaffold/composition.test.yaml")),
    ("examples/small.yaml", include_str!("../../scaffold/examples/small.yaml")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write to; it is made if need be
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The kind of the new claims, in CamelCase
    #[arg(long, default_value = "Workspace", value_parser = kind)]
    kind: String,
    /// Their API group, a domain of yours
    #[arg(long, default_value = "platform.example.org", value_parser = lower_case_name)]
    group: String,
    /// The kind's plural in lower case, where English's usual rules give the wrong one
    #[arg(long, value_parser = lower_case_name)]
    plural: Option<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let files = FILES.map(|(name, text)| (args.dir.join(name), args.fill(text)));
    let definition = Project::new(read_documents("", &files[0].1).documents, &[]);
    if let Some(Report { message, help, .. }) = definition.crds().1.first() {
        offline::note(&format!("error: {message}; {}", help.as_deref().unwrap_or("choose other names")));
        return Ok(ExitCode::from(2));
    }
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!("{} exists already, so nothing was written; name another folder", path.display());
    }
    fs::create_dir_all(args.dir.join("examples")).with_context(|| format!("cannot make {}", args.dir.display()))?;
    for (path, text) in &files {
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        offline::print(&format!("{}\n", path.display()))?;
    }
    let dir = args.dir.display();
    offline::note(&format!("\nNext: `corbel check {dir}`, `corbel test {dir}` and `corbel render {dir}`."));
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn fill(&self, text: &str) -> String {
        let singular = self.kind.to_lowercase();
        let plural = self.plural.clone().unwrap_or_else(|| plural(&singular));
        // A kind such as `No` needs quotes.
        let scalar = |word: &str| to_yaml(&word.into()).trim_end().to_owned();
        text.replace("__name__", &format!("{plural}.{}", self.group))
            .replace("__group__", &self.group)
            .replace("__plural__", &scalar(&plural))
            .replace("__singular__", &scalar(&singular))
            .replace("__kind__", &scalar(&self.kind))
    }
}

fn plural(singular: &str) -> String {
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}

fn kind(text: &str) -> Result<String, &'static str> {
    let is_valid = text.starts_with(|first: char| first.is_ascii_uppercase())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_valid.then(|| text.to_owned()).ok_or("use letters and digits, starting with a capital")
}

fn lower_case_name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
    is_valid.then(|| text.to_owned()).ok_or("use lower-case letters, digits, `-` and `.`")
}
