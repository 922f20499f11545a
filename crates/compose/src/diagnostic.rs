//! What is wrong with a document, and where.

use std::{fmt, ops::Range};

/// Whether a diagnostic blocks its document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// The document cannot be used.
    Error,
    /// It can, but may not do what its author meant.
    Warning,
}

/// One step into a document.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// Into a map.
    Key(String),
    /// Into a list.
    Index(usize),
}

/// A place in a document, such as `spec.resources[1].template`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Segment>);

impl FieldPath {
    /// The document itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// The document's `spec`.
    pub fn spec() -> Self {
        Self::root().key("spec")
    }

    /// A field of the map at this place.
    pub fn key(&self, key: &str) -> Self {
        self.join(Segment::Key(key.to_owned()))
    }

    /// An item of the list at this place.
    pub fn index(&self, index: usize) -> Self {
        self.join(Segment::Index(index))
    }

    /// The steps from the document's root.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    fn join(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_$".contains(c));
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !is_plain(key) => write!(f, "[{key:?}]")?,
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// One finding about a document.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// Whether it blocks the document.
    pub severity: Severity,
    /// The field that it is about.
    pub path: FieldPath,
    /// Whether it is about that field's key, rather than its value.
    pub in_key: bool,
    /// The bytes that it is about, within that string or key.
    pub span: Option<Range<usize>>,
    /// What is wrong.
    pub message: String,
    /// How to put it right.
    pub help: Option<String>,
    /// Whether it is about a field that its schema lacks, and that the API server drops unless asked to be strict.
    pub is_unknown_field: bool,
}

impl Diagnostic {
    /// An error about the value at `path`.
    pub fn error(path: FieldPath, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        Self { severity, path, in_key: false, span: None, message, help: None, is_unknown_field: false }
    }

    /// A warning about the value at `path`.
    pub fn warning(path: FieldPath, message: impl Into<String>) -> Self {
        Self::error(path, message).into_warning()
    }

    /// Says how to put it right.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Points at the field's key.
    pub fn at_key(self) -> Self {
        Self { in_key: true, ..self }
    }

    /// Points at the key of a field that its schema lacks.
    pub fn at_unknown_field(self) -> Self {
        Self { is_unknown_field: true, ..self.at_key() }
    }

    /// Whether it blocks its document.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The same finding, which no longer blocks its document.
    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.0.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}

/// "did you mean `x`?", if one of the candidates is close to `name`.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let name = corbel_api::naming::truncate(name, 100).to_lowercase();
    let distance = |candidate: &str| strsim::osa_distance(&name, &candidate.to_lowercase());
    let (distance, best) = candidates.into_iter().map(|candidate| (distance(candidate), candidate)).min()?;
    (distance <= name.len().div_ceil(3)).then(|| format!("did you mean `{best}`?"))
}

/// The closest candidate to `name`, or else the first few of them.
pub(crate) fn choose_from<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 12;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    did_you_mean(name, candidates.iter().copied()).unwrap_or_else(|| match candidates.len() {
        0 => "there are none to choose from".to_owned(),
        1..=SHOWN => format!("use one of: {}", candidates.join(", ")),
        _ => format!("use one of: {}, …", candidates[..SHOWN].join(", ")),
    })
}
