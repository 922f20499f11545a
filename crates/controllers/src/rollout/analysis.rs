//! Asks Prometheus whether a rollout may go on.

use std::{error::Error, time::Duration};

use corbel_api::Analysis;
use corbel_plan::rollout::Reading;
use corbel_runtime::with_causes;
use http_body_util::{BodyExt, Limited};
use reqwest::{Client, Url, redirect::Policy};
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(10);
const REPLY_LIMIT: usize = 4 << 20;

pub(super) async fn read(analysis: &Analysis) -> Reading {
    match tokio::time::timeout(DEADLINE, fetch(analysis)).await {
        Ok(Ok(reply)) => judge(analysis, &reply),
        Ok(Err(error)) => Reading::Inconclusive(format!("{}: {}", analysis.url, with_causes(&*error))),
        Err(_) => Reading::Inconclusive(format!("{} did not answer in time", analysis.url)),
    }
}

async fn fetch(analysis: &Analysis) -> Result<Value, Box<dyn Error + Send + Sync>> {
    let url = format!("{}/api/v1/query", analysis.url.trim_end_matches('/'));
    let url = Url::parse_with_params(&url, [("query", &analysis.query)])?;
    let client = Client::builder().no_proxy().redirect(Policy::none());
    // A host may have no certificates, which only TLS needs.
    let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client }.build()?;
    let reply = client.get(url).send().await.map_err(reqwest::Error::without_url)?;
    let status = reply.status();
    let body = Limited::new(reqwest::Body::from(reply), REPLY_LIMIT).collect().await?.to_bytes();
    serde_json::from_slice(&body).map_err(|_| format!("the reply ({status}) is not JSON").into())
}

fn judge(analysis: &Analysis, reply: &Value) -> Reading {
    let result = &reply["data"]["result"];
    let samples: Vec<&Value> = match reply["data"]["resultType"].as_str() {
        Some("vector") => result.as_array().into_iter().flatten().map(|series| &series["value"]).collect(),
        Some("scalar") => vec![result],
        _ => {
            return Reading::Inconclusive(
                reply["error"].as_str().unwrap_or("the result is no instant vector").to_owned(),
            );
        }
    };
    // A ratio of two rates is NaN while there is no traffic.
    let values = samples.iter().filter_map(|sample| sample[1].as_str()?.parse::<f64>().ok());
    let values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    let range = analysis.min.unwrap_or(f64::NEG_INFINITY)..=analysis.max.unwrap_or(f64::INFINITY);
    match values.iter().find(|value| !range.contains(value)) {
        Some(value) => Reading::Bad(format!("{value} is not between {} and {}", range.start(), range.end())),
        None if values.is_empty() => Reading::Inconclusive("the query returns no values".to_owned()),
        None => Reading::Good,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_value_must_be_in_range_and_there_must_be_one() {
        let analysis = Analysis { url: String::new(), query: String::new(), min: None, max: Some(0.5) };
        let vector = |values: &[&str]| {
            let result: Value = values.iter().map(|value| json!({"value": [0, value]})).collect();
            judge(&analysis, &json!({"data": {"resultType": "vector", "result": result}}))
        };
        assert_eq!(vector(&["0", "0.5", "NaN"]), Reading::Good);
        assert!(matches!(vector(&["0", "+Inf"]), Reading::Bad(_)));
        assert!(matches!(vector(&["NaN"]), Reading::Inconclusive(_)));
        assert!(matches!(vector(&[]), Reading::Inconclusive(_)));
        assert!(matches!(
            judge(&analysis, &json!({"data": {"resultType": "scalar", "result": [0, "1"]}})),
            Reading::Bad(_)
        ));
        assert_eq!(judge(&analysis, &json!({"error": "parse error"})), Reading::Inconclusive("parse error".to_owned()));
    }
}
