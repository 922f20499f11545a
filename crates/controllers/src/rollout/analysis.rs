//! Asks Prometheus whether a rollout may go on.

use std::{error::Error, time::Duration};

use corbel_api::Analysis;
use corbel_compose::rollout::Reading;
use http_body_util::{BodyExt, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(10);
const REPLY_LIMIT: usize = 4 << 20;

pub(super) async fn read(analysis: &Analysis) -> Reading {
    match tokio::time::timeout(DEADLINE, fetch(analysis)).await {
        Ok(Ok(reply)) => judge(analysis, &reply),
        Ok(Err(error)) => Reading::Inconclusive(format!("{}: {error}", analysis.url)),
        Err(_) => Reading::Inconclusive(format!("{} did not answer in time", analysis.url)),
    }
}

async fn fetch(analysis: &Analysis) -> Result<Value, Box<dyn Error + Send + Sync>> {
    let query = form_urlencoded::Serializer::new(String::new()).append_pair("query", &analysis.query).finish();
    let uri: http::Uri = format!("{}/api/v1/query?{query}", analysis.url.trim_end_matches('/')).parse()?;
    let client = Client::builder(TokioExecutor::new());
    let reply = if uri.scheme_str() == Some("https") {
        let connector = HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(rustls::crypto::aws_lc_rs::default_provider())?
            .https_only()
            .enable_http1()
            .build();
        client.build::<_, String>(connector).get(uri).await?
    } else {
        client.build_http::<String>().get(uri).await?
    };
    let status = reply.status();
    let body = Limited::new(reply.into_body(), REPLY_LIMIT).collect().await?.to_bytes();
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
