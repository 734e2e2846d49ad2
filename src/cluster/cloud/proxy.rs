//! Which proxy a request goes through, by the rules of curl.

use std::io;
use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use ureq::http::Uri;

use super::variables::Variables;

pub(super) fn proxy_for(uri: &Uri, variables: &Variables) -> io::Result<Option<Proxy>> {
    let own = if uri.scheme_str() == Some("https") { "https_proxy" } else { "http_proxy" };
    let exceptions = variables.first(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let proxy = variables.first(&[own, &own.to_uppercase(), "all_proxy", "ALL_PROXY"]);
    let proxy = proxy.filter(|_| !is_excepted(uri.host().unwrap_or_default(), exceptions));
    proxy.map(Proxy::new).transpose().map_err(|_| io::Error::other(format!("{own} or all_proxy is no valid URL")))
}

/// Whether `list` has `host`, a domain above it, or a network that it lies in.
fn is_excepted(host: &str, list: &str) -> bool {
    let host = host.trim_matches(['[', ']', '.']).to_lowercase();
    let matches = |entry: &str| match host.parse::<IpAddr>() {
        Ok(address) => entry.parse() == Ok(address) || entry.parse().is_ok_and(|net: IpNet| net.contains(&address)),
        Err(_) => host.strip_suffix(entry.trim_matches('.')).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
    };
    list.to_lowercase().split([',', ' ']).any(|entry| entry == "*" || matches(entry))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_exception_covers_its_domain_and_its_network() {
        let list = "Corp.example, .inner.example.,10.0.0.0/8,::1,0.1";
        let hosts = ["corp.example", "s3.CORP.example", "inner.example.", "a.b.inner.example", "10.1.2.3", "[::1]"];
        assert_eq!(hosts.map(|host| super::is_excepted(host, list)), [true; 6]);
        let hosts = ["mycorp.example", "example", "corp.example.org", "11.0.0.1"];
        assert_eq!(hosts.map(|host| super::is_excepted(host, list)), [false; 4]);
        assert!(super::is_excepted("any", "*") && !super::is_excepted("any", ""));
    }
}
