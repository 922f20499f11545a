//! Sprig's functions on paths with slashes.

use super::Table;

pub(super) const FUNCTIONS: Table = &[
    ("base osBase", "string", |a, _| {
        let last = a.text(0).rsplit('/').find(|part| !part.is_empty());
        Ok(last.unwrap_or(if a[0].is_true() { "/" } else { "." }).into())
    }),
    ("dir osDir", "string", |a, _| Ok(clean(a.text(0).trim_end_matches(|c| c != '/')).into())),
    ("clean osClean", "string", |a, _| Ok(clean(a.text(0)).into())),
    ("ext osExt", "string", |a, _| {
        let from_last_sign = a.text(0).rfind(['.', '/']).map(|at| &a.text(0)[at..]);
        Ok(from_last_sign.filter(|rest| rest.starts_with('.')).unwrap_or_default().into())
    }),
    ("isAbs osIsAbs", "string", |a, _| Ok(a.text(0).starts_with('/').into())),
];

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let is_resolved = part == ".." && (parts.pop_if(|last| *last != "..").is_some() || !root.is_empty());
        parts.extend((!is_resolved).then_some(part));
    }
    if root.is_empty() && parts.is_empty() { ".".to_owned() } else { format!("{root}{}", parts.join("/")) }
}
