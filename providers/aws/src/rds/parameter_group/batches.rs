//! Splitting parameters into calls.

use std::collections::BTreeMap;

/// The most parameters that one call takes.
const LIMIT: usize = 20;

/// Starts of names that AWS checks against one another, so that they must change in one call.
const RELATED: &[&[&str]] = &[
    &["character_set_", "collation_"],
    &["gtid-mode", "gtid_mode", "enforce_gtid_consistency"],
    &["aurora_enhanced_binlog", "binlog_backup", "binlog_replication_globaldb"],
    &["ssl_min_protocol_version", "ssl_max_protocol_version"],
    &["password_encryption", "rds.accepted_password_auth_method"],
];

pub(super) fn batches<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Vec<&'a str>> {
    let mut families: BTreeMap<Result<usize, &str>, Vec<&str>> = BTreeMap::new();
    for name in names {
        let family = RELATED.iter().position(|starts| starts.iter().any(|start| name.starts_with(start)));
        families.entry(family.ok_or(name)).or_default().push(name);
    }
    let mut batches: Vec<Vec<&str>> = Vec::new();
    for family in families.values().flat_map(|family| family.chunks(LIMIT)) {
        match batches.last_mut().filter(|batch| batch.len() + family.len() <= LIMIT) {
            Some(batch) => batch.extend(family),
            None => batches.push(family.to_vec()),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn related_parameters_share_a_call_however_many_lie_between() {
        for count in 0..45 {
            let between: Vec<String> = (0..count).map(|number| format!("cm_{number}")).collect();
            let names = between.iter().map(String::as_str).chain(["character_set_server", "collation_server"]);
            let batches = batches(names);
            assert!(batches.iter().all(|batch| batch.len() <= LIMIT));
            assert_eq!(batches.concat().len(), count + 2);
            assert!(
                batches
                    .iter()
                    .any(|batch| batch.contains(&"character_set_server") && batch.contains(&"collation_server"))
            );
        }
    }
}
