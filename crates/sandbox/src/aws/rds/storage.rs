//! The size, type and speed of an instance's storage.

use xmltree::Element;

use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;

pub(super) const PARAMETERS: [&str; 4] = ["AllocatedStorage", "StorageType", "Iops", "StorageThroughput"];

/// From this size, gp3 is striped and faster, and its speed can be chosen.
const GP3_THRESHOLD: u32 = 400;
/// Each speed with its fixed value below the threshold and its least value from there on.
const GP3_SPEEDS: [(&str, u32, u32); 2] = [("Iops", 3000, 12_000), ("StorageThroughput", 125, 500)];

/// Checks a create, for which `current` is empty, or a modify.
pub(super) fn check(current: &Element, sent: &Params) -> Answer {
    let number = |name| sent.number(name).or(current.number(name));
    let size =
        number("AllocatedStorage").ok_or_else(|| Refusal::value("The parameter AllocatedStorage must be provided."))?;
    let storage_type = sent.get("StorageType").unwrap_or(current.text("StorageType"));
    Refusal::value(format!("Invalid storage type: {storage_type}"))
        .when(!["gp2", "gp3", "io1", "io2", "standard"].contains(&storage_type))?;
    Refusal::combination(format!("Invalid storage size for storage type {storage_type}: {size}"))
        .when(!(20..=65_536).contains(&size))?;
    let resized_from = current.number("AllocatedStorage").filter(|old| *old != size);
    if let Some(old) = resized_from {
        Refusal::combination(format!(
            "Invalid storage size: {size}. Allocated storage cannot be decreased from {old}."
        ))
        .when(size < old)?;
        Refusal::combination("Requested storage size must be at least 10% greater than the current size.")
            .when(size * 10 < old * 11)?;
    }
    if let Some(limit) = number("MaxAllocatedStorage") {
        // A limit equal to the size turns autoscaling off.
        let is_close = sent.has("MaxAllocatedStorage") && limit != size && u64::from(limit) * 10 < u64::from(size) * 11;
        Refusal::combination("Max storage size must be at least 10% greater than storage size.")
            .when(limit < size || is_close)?;
    }
    let sends_speed = sent.has_any(&["Iops", "StorageThroughput"]);
    match storage_type {
        "gp3" if size < GP3_THRESHOLD => {
            Refusal::combination("You can't specify IOPS or storage throughput for a storage size less than 400.")
                .when(sends_speed)
        }
        "gp3" => {
            let lacks_iops = resized_from >= Some(GP3_THRESHOLD) && !sent.has("Iops");
            Refusal::combination("You must specify both the storage size and iops when modifying the storage size on a DB instance that has iops.").when(lacks_iops)?;
            GP3_SPEEDS.iter().try_for_each(|(name, _, least)| {
                Refusal::combination(format!("Invalid {name}: it must be at least {least} at this storage size."))
                    .when(sent.number(name).is_some_and(|value| value < *least))
            })
        }
        "io1" | "io2" => {
            Refusal::combination(format!("The storage type {storage_type} requires iops to be specified."))
                .when(number("Iops").is_none())
        }
        _ => Refusal::combination(format!("The storage type {storage_type} does not support IOPS or throughput."))
            .when(sends_speed),
    }
}

/// Adds the speeds that AWS sets by itself; an empty value is none.
pub(super) fn fill_in_speeds(current: &Element, params: &mut Params) {
    let storage_type = params.get("StorageType").unwrap_or(current.text("StorageType")).to_owned();
    let size = params.number("AllocatedStorage").or(current.number("AllocatedStorage"));
    for (name, fixed, least) in GP3_SPEEDS {
        match storage_type.as_str() {
            "gp3" if size < Some(GP3_THRESHOLD) => params.set(name, fixed),
            "gp3" => params.set(name, params.number(name).or(current.number(name)).unwrap_or(0).max(least)),
            "io1" | "io2" if name == "Iops" => {}
            _ => params.set(name, ""),
        }
    }
}
