//! From a provider's names to Kubernetes' names. Stored objects depend on these rules, so none may change.

use corbel_api::naming;

/// Leaves room for `List` and a plural's ending within 63 characters.
const LONGEST_KIND: usize = 59;
const DIGEST_DIGITS: usize = 6;

/// `assume_role_policy` as `assumeRolePolicy`.
pub(crate) fn camel_case(name: &str) -> String {
    let (first, rest) = name.split_once('_').unwrap_or((name, ""));
    format!("{first}{}", pascal_case(rest))
}

fn pascal_case(name: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect::<String>()
    };
    name.split(['_', '-']).map(capitalised).collect()
}

/// `aws_iam_role` as `IamRole`.
pub(crate) fn kind_of(type_name: &str) -> String {
    let own = type_name.split_once('_').map(|(_, own)| own);
    let kind = pascal_case(own.filter(|own| own.starts_with(char::is_alphabetic)).unwrap_or(type_name));
    if kind.len() <= LONGEST_KIND {
        return kind;
    }
    let digest = naming::digest(&type_name.into());
    format!("{}{}", naming::truncate(&kind, LONGEST_KIND - DIGEST_DIGITS), &digest[..DIGEST_DIGITS])
}

pub(crate) fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}
