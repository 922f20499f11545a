//! RDS may report a parameter's value in another spelling than it was given.

use aws_sdk_rds::types::Parameter;

pub(super) fn has_value(stored: &Parameter, wanted: &str) -> bool {
    let (data_type, value) = (stored.data_type().unwrap_or_default(), stored.parameter_value());
    value.is_some_and(|value| plain(data_type, value) == plain(data_type, wanted))
}

fn plain(data_type: &str, value: &str) -> String {
    match (data_type, value.to_lowercase().as_str()) {
        ("list", _) => value.split(',').map(str::trim).collect::<Vec<_>>().join(","),
        ("boolean", "on" | "true" | "yes") => "1".to_owned(),
        ("boolean", "off" | "false" | "no") => "0".to_owned(),
        ("float" | "real", _) => value.parse::<f64>().map_or_else(|_| value.to_owned(), |number| number.to_string()),
        _ => value.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_at_rest_only_the_spelling_of_a_value_may_differ() {
        for (data_type, stored, wanted, is_same) in [
            ("list", "a,b", "a, b", true),
            ("list", "a,b", "b,a", false),
            ("boolean", "1", "On", true),
            ("boolean", "1", "off", false),
            ("float", "0.1", "0.10", true),
            ("string", "%t,%u", "%t, %u", false),
        ] {
            let parameter = Parameter::builder().data_type(data_type).parameter_value(stored).build();
            assert_eq!(has_value(&parameter, wanted), is_same, "{stored} and {wanted}");
        }
    }
}
