//! The server as another client sees it, which is curl; and a relay that spoils some requests on their way to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::common::Dir;
use crate::run::printed;

/// The server's host and port.
fn address() -> String {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").expect("run this through tests/s3/run");
    format!("127.0.0.1:{}", endpoint.strip_prefix("http://127.0.0.1:").expect("the endpoint is not on loopback"))
}

/// A new bucket, and a local folder to run commands in.
pub struct Bucket {
    pub name: String,
    pub dir: Dir,
}

impl Bucket {
    pub fn new() -> Self {
        Self::made_with("")
    }

    /// One that curl makes with these `options`.
    pub fn made_with(options: &str) -> Self {
        let bucket = Self { name: format!("b{:016x}", fastrand::u64(..)), dir: Dir::new() };
        bucket.curl(&format!("-X PUT {options}"), "");
        bucket
    }

    /// One in which requests need no signature.
    pub fn public() -> Self {
        let bucket = Self::new();
        let all = format!("arn:aws:s3:::{}", bucket.name);
        let rule = serde_json::json!({"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": [all, format!("{all}/*")]});
        bucket.dir.write("policy", serde_json::json!({"Version": "2012-10-17", "Statement": [rule]}).to_string());
        bucket.curl("-X PUT --data-binary @policy", "?policy=");
        bucket
    }

    /// `script` with `$B` for the bucket's URL.
    pub fn script(&self, script: &str) -> String {
        format!("B=s3://{}; {script}", self.name)
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        printed(&self.dir, &self.script(script))
    }

    #[track_caller]
    pub fn refuses(&self, script: &str, expected: &str) -> String {
        let message = crate::run::complaint(&self.dir, &self.script(script));
        assert!(message.contains(expected), "{script}: {message}");
        message
    }

    pub fn curl_command(&self, options: &str, rest: &str) -> String {
        let signed = "--aws-sigv4 aws:amz:us-east-1:s3 -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY";
        let url = format!("http://{}/{}{rest}", address(), self.name);
        format!("curl -sSf {signed} -H x-amz-content-sha256:UNSIGNED-PAYLOAD {options} '{url}'")
    }

    #[track_caller]
    pub fn curl(&self, options: &str, rest: &str) -> String {
        self.run(&self.curl_command(options, rest))
    }

    fn keys_in(&self, query: &str) -> Vec<String> {
        elements(&self.curl("", query), "Key")
    }

    pub fn keys(&self) -> Vec<String> {
        self.keys_in("?list-type=2")
    }

    /// Checks that it has just these `keys`, and that no upload to the keys `written` is neither completed nor aborted.
    #[track_caller]
    pub fn holds(&self, keys: &[&str], written: &[&str]) {
        assert_eq!(self.keys(), keys);
        // MinIO lists the uploads of one whole key, or else those of all buckets.
        for key in written.iter().map(|key| key.replace('/', "%2F")) {
            assert_eq!(self.keys_in(&format!("?prefix={key}&uploads=")), [""; 0]);
        }
    }
}

/// The texts of the elements of `xml` that have a `name`.
pub fn elements(xml: &str, name: &str) -> Vec<String> {
    xml.split(&format!("<{name}>")).skip(1).map(|rest| rest.split('<').next().unwrap().into()).collect()
}

/// Checks that `script`, which is given the address of a listener, ends with the `expected` error and never calls on it.
#[track_caller]
pub fn refused_without_request(script: impl Fn(SocketAddr) -> String, expected: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = script(listener.local_addr().unwrap());
    let message = crate::run::complaint(&Dir::new(), &script);
    assert!(message.contains(expected), "{script}: {message}");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "{script}");
}

pub enum Fate {
    Pass,
    /// Answered with that status and body, and not passed on.
    Answer(u16, String),
    /// Answered with just these bytes.
    Raw(String),
    /// Passed on, but only so many bytes of the answer come back.
    Cut(u64),
}

pub fn refusal(status: u16, code: &str) -> Fate {
    Fate::Answer(status, format!("<Error><Code>{code}</Code></Error>"))
}

/// Starts a relay on loopback, and gives its URL. `decide` sees the head of each request, in lower case.
pub fn relay(decide: impl FnMut(&str) -> Fate + Send + 'static) -> String {
    let (listener, decide) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(decide)));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let decide = decide.clone();
            std::thread::spawn(move || serve(&client, |head| decide.lock().unwrap()(head)));
        }
    });
    url
}

/// Deals with one request, and hangs up.
fn serve(mut client: &TcpStream, decide: impl FnOnce(&str) -> Fate) -> io::Result<()> {
    let (mut from, mut head) = (BufReader::new(client), String::new());
    while from.read_line(&mut head)? > 2 {}
    let lower = head.to_lowercase();
    let len = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; len.unwrap_or(0)];
    from.read_exact(&mut body)?;
    let most = match decide(&lower) {
        Fate::Answer(status, body) => {
            let (len, body) = (body.len(), if head.starts_with("HEAD") { "" } else { &body });
            return write!(client, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {len}\r\n\r\n{body}");
        }
        Fate::Raw(answer) => return client.write_all(answer.as_bytes()),
        Fate::Cut(bytes) => bytes,
        Fate::Pass => u64::MAX,
    };
    let mut server = TcpStream::connect(address())?;
    server.write_all(format!("{}\r\nconnection: close\r\n\r\n", head.trim_end()).as_bytes())?;
    server.write_all(&body)?;
    io::copy(&mut (&server).take(most), &mut client)?;
    io::copy(&mut server, &mut io::sink()).map(drop)
}
