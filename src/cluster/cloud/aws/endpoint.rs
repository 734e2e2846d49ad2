//! Where requests go. Every setting of Amazon's that chooses an endpoint is obeyed or refused.

use std::io;

use super::profile::Settings;

#[derive(Clone)]
pub(super) struct Endpoints {
    pub(super) region: String,
    /// The user's own, in place of Amazon's.
    s3: Option<String>,
    sts: Option<String>,
    /// Whether a bucket is named in the host, and not in the path; unless that is left to us.
    virtual_hosts: Option<bool>,
    is_fips: bool,
    is_dual_stack: bool,
    is_accelerated: bool,
}

/// A region becomes part of a host's name.
pub(super) fn is_region(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

fn checked(url: &str) -> io::Result<String> {
    let uri = url.parse::<ureq::http::Uri>().ok().filter(|uri| uri.query().is_none());
    let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains('@'));
    uri.map(|uri| uri.to_string().trim_end_matches('/').into())
        .ok_or_else(|| io::Error::other("the S3 endpoint is not valid; expected https://HOST or http://HOST:PORT"))
}

fn domain(region: &str) -> &'static str {
    match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    }
}

impl Endpoints {
    pub(super) fn new(settings: &Settings<'_>) -> io::Result<Self> {
        let is_on = |names: &[&str], keys: &[&str]| match settings.get(names, keys).map(str::to_lowercase).as_deref() {
            Some("true") => Ok(true),
            Some("false") | None => Ok(false),
            Some(_) => Err(io::Error::other(format!("the AWS setting {} has to be true or false", keys[0]))),
        };
        let are_ignored = is_on(&["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"], &["ignore_configured_endpoint_urls"])?;
        let own = |service: &str| {
            let names = [&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()), "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
            let url = settings.get(&names, &[&format!("{service}.endpoint_url"), "endpoint_url"]);
            url.filter(|_| !are_ignored).map(checked).transpose()
        };
        let style = settings.get(&[], &["s3.addressing_style"]).filter(|&style| style != "auto");
        let endpoints = Self {
            region: settings.get(&["AWS_REGION", "AWS_DEFAULT_REGION"], &["region"]).unwrap_or("us-east-1").into(),
            s3: own("s3")?,
            sts: own("sts")?,
            virtual_hosts: style.map(|style| style == "virtual"),
            is_fips: is_on(&["AWS_USE_FIPS_ENDPOINT"], &["use_fips_endpoint"])?,
            is_dual_stack: is_on(
                &["AWS_USE_DUALSTACK_ENDPOINT"],
                &["use_dualstack_endpoint", "s3.use_dualstack_endpoint"],
            )?,
            is_accelerated: is_on(&[], &["s3.use_accelerate_endpoint"])?,
        };
        endpoints.conflict().map_or(Ok(endpoints), |why| Err(io::Error::other(why)))
    }

    fn conflict(&self) -> Option<&'static str> {
        if !is_region(&self.region) {
            Some("the AWS region is not valid; expected a name such as us-east-1")
        } else if self.s3.is_some() && (self.is_fips || self.is_dual_stack || self.is_accelerated) {
            Some(
                "AWS_USE_FIPS_ENDPOINT, AWS_USE_DUALSTACK_ENDPOINT and use_accelerate_endpoint choose one of Amazon's \
                 endpoints, and AWS_ENDPOINT_URL or endpoint_url names another; unset one",
            )
        } else if self.is_accelerated && self.is_fips {
            Some("Amazon has no accelerated endpoint for FIPS; unset use_accelerate_endpoint")
        } else if self.s3.is_none() && self.region.contains("-iso") {
            Some("an isolated AWS region needs its endpoint in AWS_ENDPOINT_URL")
        } else {
            None
        }
    }

    /// The URL of a `bucket` that is in `region`.
    pub(super) fn s3(&self, bucket: &str, region: &str) -> String {
        let dual_stack = if self.is_dual_stack { ".dualstack" } else { "" };
        let amazon = match (self.is_accelerated, self.is_fips) {
            (true, _) => format!("https://s3-accelerate{dual_stack}.{}", domain(region)),
            (_, true) => format!("https://s3-fips{dual_stack}.{region}.{}", domain(region)),
            _ => format!("https://s3{dual_stack}.{region}.{}", domain(region)),
        };
        // Amazon's certificates cover one more label in a host's name, so a bucket with a dot goes in the path.
        let is_label = bucket.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        let service = self.s3.as_ref().unwrap_or(&amazon);
        match self.virtual_hosts.unwrap_or(self.s3.is_none() && is_label) {
            true => service.replacen("://", &format!("://{bucket}."), 1),
            false => format!("{service}/{bucket}"),
        }
    }

    /// The URL of the service that gives the keys of a role.
    pub(super) fn sts(&self) -> String {
        // The usual endpoints of GovCloud are those for FIPS.
        let fips = if self.is_fips && !self.region.starts_with("us-gov-") { "-fips" } else { "" };
        let is_dual_stack = self.is_dual_stack && domain(&self.region) == domain("");
        let domain = if is_dual_stack { "api.aws" } else { domain(&self.region) };
        self.sts.clone().unwrap_or_else(|| format!("https://sts{fips}.{}.{domain}", self.region))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazons_endpoints_follow_the_settings() {
        let (s3, sts, virtual_hosts, is_fips, is_dual_stack, is_accelerated) = Default::default();
        let region = "us-east-2".into();
        let plain = Endpoints { region, s3, sts, virtual_hosts, is_fips, is_dual_stack, is_accelerated };
        assert_eq!(plain.s3("b", "eu-west-1"), "https://b.s3.eu-west-1.amazonaws.com");
        assert_eq!(plain.s3("a.b", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn/a.b");
        let fips = Endpoints { is_fips: true, ..plain.clone() };
        assert_eq!(fips.s3("b", "us-east-2"), "https://b.s3-fips.us-east-2.amazonaws.com");
        assert_eq!(fips.sts(), "https://sts-fips.us-east-2.amazonaws.com");
        let both = Endpoints { is_dual_stack: true, ..fips };
        assert_eq!(both.s3("b", "us-east-2"), "https://b.s3-fips.dualstack.us-east-2.amazonaws.com");
        assert_eq!(Endpoints { is_accelerated: true, ..plain }.s3("b", "x"), "https://b.s3-accelerate.amazonaws.com");
    }
}
