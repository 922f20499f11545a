//! EC2's query protocol. Its SDK takes minutes and gigabytes to build, which nine calls do not justify.

use std::{error::Error as StdError, time::SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_types::service_config::ServiceConfigKey;
use corbel_runtime::Election;
use reqwest::redirect::Policy;
use tokio::sync::{Mutex, OnceCell};
use xmltree::{Element, ParserConfig};

use crate::{
    connection::{CALL_DEADLINE, RENEWAL_MARGIN},
    error::{Failure, of_reply, of_silence},
};

const VERSION: &str = "2016-11-15";
const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

type AnyError = Box<dyn StdError + Send + Sync>;
pub(super) type Form = Vec<(String, String)>;

pub(super) struct Client {
    sdk: SdkConfig,
    http: OnceCell<reqwest::Client>,
    keys: Mutex<Option<Credentials>>,
}

impl Client {
    pub(super) fn new(sdk: &SdkConfig) -> Self {
        Self { sdk: sdk.clone(), http: OnceCell::new(), keys: Mutex::default() }
    }

    pub(super) async fn send(&self, action: &str, form: Form) -> Result<Element, Failure> {
        let head = [("Action", action), ("Version", VERSION)];
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(head).extend_pairs(form).finish();
        let exchange = tokio::time::timeout(CALL_DEADLINE, self.exchange(body)).await;
        let (status, body) = exchange.unwrap_or_else(|late| Err(late.into())).map_err(|error| of_silence(&*error))?;
        match Element::parse_with_config(&body[..], ParserConfig::new().whitespace_to_characters(true)) {
            Ok(reply) if status == 200 && reply.name == format!("{action}Response") => Ok(reply),
            reply => {
                let error = reply.as_ref().ok().and_then(|reply| reply.get_child("Errors")?.get_child("Error"));
                let [code, message] = ["Code", "Message"].map(|field| text(error?, field));
                Err(of_reply(code.as_deref(), &message.unwrap_or_default(), status))
            }
        }
    }

    async fn exchange(&self, body: String) -> Result<(u16, Vec<u8>), AnyError> {
        let (url, identity) = (endpoint(&self.sdk).await?, self.keys().await?.into());
        let region = self.sdk.region().ok_or("there is no region")?.as_ref();
        let signer = SigningParams::builder().identity(&identity).region(region).name("ec2").time(SystemTime::now());
        let signer = signer.settings(SigningSettings::default()).build()?.into();
        let signable = SignableRequest::new("POST", &url, [FORM].into_iter(), SignableBody::Bytes(body.as_bytes()))?;
        let (signature, _) = sign(signable, &signer)?.into_parts();
        let mut request = http::Request::post(&url).header(FORM.0, FORM.1).body(body)?;
        signature.apply_to_request_http1x(&mut request);
        let build = async || reqwest::Client::builder().user_agent("corbel").redirect(Policy::none()).build();
        let reply = Election::fenced(self.http.get_or_try_init(build).await?.execute(request.try_into()?)).await?;
        Ok((reply.status().as_u16(), reply.bytes().await?.into()))
    }

    async fn keys(&self) -> Result<Credentials, AnyError> {
        let mut kept = self.keys.lock().await;
        let lasts = |keys: &Credentials| keys.expiry().is_none_or(|end| SystemTime::now() + RENEWAL_MARGIN < end);
        if let Some(keys) = kept.clone().filter(lasts) {
            return Ok(keys);
        }
        let provider = self.sdk.credentials_provider().ok_or("there are no credentials")?;
        Ok(kept.insert(provider.provide_credentials().await?).clone())
    }
}

/// The provider config's endpoint wins over the environment's for EC2, and that over the environment's for all.
async fn endpoint(sdk: &SdkConfig) -> Result<String, AnyError> {
    let key = ServiceConfigKey::builder().service_id("EC2").env("AWS_ENDPOINT_URL").profile("endpoint_url").build()?;
    let own = sdk.service_config().filter(|_| !sdk.get_origin("endpoint_url").is_client_config());
    if let Some(url) = own.and_then(|own| own.load_config(key)).or(sdk.endpoint_url().map(str::to_owned)) {
        return Ok(url);
    }
    // EC2's hosts are named as those of STS, in every partition and with FIPS or IPv6.
    let params = Params::builder().set_region(sdk.region().map(ToString::to_string));
    let params = params.set_use_fips(sdk.use_fips()).set_use_dual_stack(sdk.use_dual_stack()).build()?;
    Ok(DefaultResolver::new().resolve_endpoint(&params).await?.url().replacen("://sts", "://ec2", 1))
}

pub(super) fn text(parent: &Element, field: &str) -> Option<String> {
    Some(parent.get_child(field)?.get_text().unwrap_or_default().into_owned())
}

/// The items of the list `field`.
pub(super) fn items<'a>(parent: &'a Element, field: &str) -> impl Iterator<Item = &'a Element> + use<'a> {
    parent.get_child(field).into_iter().flat_map(|list| &list.children).filter_map(|node| node.as_element())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hosts are those that AWS's endpoint rules for EC2 give.
    #[tokio::test]
    async fn the_endpoint_follows_the_partition_and_the_settings() {
        for (region, fips, dual_stack, host) in [
            ("us-east-1", false, false, "ec2.us-east-1.amazonaws.com"),
            ("us-east-1", true, false, "ec2-fips.us-east-1.amazonaws.com"),
            ("eu-west-1", false, true, "ec2.eu-west-1.api.aws"),
            ("cn-north-1", false, false, "ec2.cn-north-1.amazonaws.com.cn"),
            ("us-gov-west-1", true, false, "ec2.us-gov-west-1.amazonaws.com"),
        ] {
            let sdk = SdkConfig::builder().region(aws_config::Region::new(region));
            let sdk = sdk.use_fips(fips).use_dual_stack(dual_stack).build();
            assert_eq!(endpoint(&sdk).await.unwrap(), format!("https://{host}"));
        }
    }
}
