//! The flags of every command that can call functions.

use std::{path::PathBuf, time::Duration};

use crate::address::Address;

const DEFAULT_TIMEOUT: &str = "20";

/// How to reach composition functions.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct FunctionArgs {
    /// Call this composition function over gRPC, in place of any built-in of that name
    #[arg(long = "function", value_name = "NAME=ADDRESS", value_parser = named_address)]
    pub functions: Vec<(String, String)>,
    /// A folder with ca.crt, tls.crt and tls.key, for mutual TLS with functions
    #[arg(long, env = "CORBEL_FUNCTION_TLS_DIR", value_name = "DIR")]
    pub function_tls_dir: Option<PathBuf>,
    /// How long one call of a function may take
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    pub function_timeout: Duration,
}

impl Default for FunctionArgs {
    fn default() -> Self {
        let function_timeout = seconds(DEFAULT_TIMEOUT).unwrap_or_default();
        Self { functions: Vec::new(), function_tls_dir: None, function_timeout }
    }
}

fn named_address(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, address) = pair.ok_or("expected NAME=ADDRESS, such as function-kcl=127.0.0.1:9443")?;
    Address::parse(address, true)?;
    Ok((name.to_owned(), address.to_owned()))
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    let seconds = seconds.filter(|seconds| (0.001..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a number of seconds above 0, at most 3600".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_is_no_address_or_no_time() {
        for text in ["f", "=127.0.0.1:1", "f=", "f=localhost", "f=ftp://localhost:1"] {
            assert!(named_address(text).is_err(), "{text}");
        }
        for text in ["0", "-1", "NaN", "inf", "1e99", "soon"] {
            assert!(seconds(text).is_err(), "{text}");
        }
        assert_eq!(seconds("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(FunctionArgs::default().function_timeout, Duration::from_secs(20));
    }
}
