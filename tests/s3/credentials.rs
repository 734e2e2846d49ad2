//! Where keys and the endpoint come from, and that no message shows them.

use std::net::TcpListener;

use crate::server::{Bucket, Fate, refused_without_request, relay};

pub const UNSET: &str = "unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY";

pub fn keys() -> [String; 2] {
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| std::env::var(name).unwrap())
}

#[test]
#[ignore = "needs S3"]
fn without_credentials_no_request_is_made() {
    for (job, expected) in [
        ("AWS_EC2_METADATA_DISABLED= millrace sort s3://b/in", "there are no AWS credentials"),
        ("AWS_EC2_METADATA_DISABLED= millrace sort -o s3://b/out", "there are no AWS credentials"),
        ("AWS_ACCESS_KEY_ID=a millrace sort s3://b/in", "only one of"),
        ("AWS_PROFILE=absent millrace sort s3://b/in", "no AWS profile named absent"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE=token millrace sort s3://b/in", "needs AWS_ROLE_ARN"),
        ("AWS_USE_FIPS_ENDPOINT=true millrace sort s3://b/in", "AWS_ENDPOINT_URL or endpoint_url names another"),
        ("AWS_USE_DUALSTACK_ENDPOINT=yes millrace sort s3://b/in", "has to be true or false"),
    ] {
        let names = "{AWS_ENDPOINT_URL,AWS_EC2_METADATA_SERVICE_ENDPOINT,AWS_CONTAINER_CREDENTIALS_FULL_URI}";
        refused_without_request(|own| format!("{UNSET}; export {names}=http://{own}; {job}"), expected);
    }
}

#[test]
#[ignore = "needs S3"]
fn profiles_give_the_keys() {
    let (bucket, [id, secret]) = (Bucket::new(), keys());
    bucket.run("echo a | millrace sort -o $B/in");
    bucket.dir.write("keys.json", format!(r#"{{"Version":1,"AccessKeyId":"{id}","SecretAccessKey":"{secret}"}}"#));
    bucket.dir.write(
        ".aws/credentials",
        format!("# Mine.\n[default]\naws_access_key_id = {id}\naws_secret_access_key={secret}\n"),
    );
    bucket
        .dir
        .write(".aws/config", "[profile tool]\ncredential_process = cat keys.json\n[profile role]\nrole_arn = x\n");
    let setup = format!("{UNSET} AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE; export HOME=$PWD");
    assert_eq!(bucket.run(&format!("{setup}; millrace sort $B/in; AWS_PROFILE=tool millrace sort $B/in")), "a\na\n");
    bucket.refuses(&format!("{setup}; AWS_PROFILE=role millrace sort $B/in"), "has role_arn, but no source of keys");
    bucket.refuses("MILLRACE_S3_CREDENTIALS=anonymous millrace sort $B/in", "access is denied");
}

#[test]
#[ignore = "needs S3"]
fn no_message_shows_a_key_or_the_endpoint() {
    let (bucket, [id, secret]) = (Bucket::new(), keys());
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let echo = relay(|head| Fate::Answer(403, format!("<Error><Code>No</Code><Message>{head}</Message></Error>")));
    for (setting, expected) in [
        ("AWS_SECRET_ACCESS_KEY=hush".into(), "the secret key is wrong"),
        ("AWS_ACCESS_KEY_ID=hush".into(), "does not know the access key"),
        ("AWS_SESSION_TOKEN=$'hush\\nhush'".into(), "cannot be put in an HTTP request"),
        (format!("AWS_SESSION_TOKEN=hush AWS_ENDPOINT_URL={echo}"), "access is denied"),
        (format!("AWS_ENDPOINT_URL=http://me:hush@{closed}"), "endpoint is not valid"),
        (format!("AWS_ENDPOINT_URL=http://{closed}"), "cannot be reached"),
    ] {
        let message = bucket.refuses(&format!("{setting} millrace count $B/in"), expected);
        assert!(["hush", "127.0.0.1", &id, &secret].iter().all(|hidden| !message.contains(hidden)), "{message}");
    }
    assert!(!bucket.refuses("millrace sort s3://me:hush/hush@bucket/in", "no user or password").contains("hush"));
}

#[test]
#[ignore = "needs S3"]
fn tls_is_verified_and_the_region_is_found() {
    let (bucket, setup) = (Bucket::new(), "export AWS_ENDPOINT_URL=${TEST_S3_HTTPS:?}");
    let job = "echo a | millrace sort -o s3://tests/a; millrace sort s3://tests/a";
    assert_eq!(bucket.run(&format!("{setup} AWS_CA_BUNDLE=$TEST_S3_AUTHORITY; {job}")), "a\n");
    bucket.refuses(&format!("{setup}; millrace count s3://tests/a"), "AWS_CA_BUNDLE");
}

#[test]
#[ignore = "needs S3"]
fn a_proxy_is_used_unless_the_host_is_excepted() {
    let (bucket, proxy) = (Bucket::new(), relay(|_| Fate::Answer(403, String::new())));
    bucket.run("echo a | millrace sort -o $B/in");
    let job = format!("http_proxy={proxy} millrace sort $B/in");
    bucket.refuses(&job, "access is denied");
    assert_eq!(bucket.run(&format!("NO_PROXY=other.example,127.0.0.0/8 {job}")), "a\n");
}
