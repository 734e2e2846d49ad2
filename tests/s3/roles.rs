//! Keys that expire: those of a role, of a web identity and of a login.

use crate::credentials::{UNSET, keys};
use crate::server::{Bucket, Fate, elements, relay};

/// A bucket with the object `in`, and the start of a script that has only the profiles of `config`.
fn with_profiles(config: &str) -> (Bucket, String) {
    let bucket = Bucket::new();
    bucket.run("echo a | millrace sort -o $B/in");
    bucket.dir.write("config", config);
    (bucket, format!("{UNSET}; export AWS_CONFIG_FILE=config"))
}

/// MinIO's answer to a request for the keys of a role.
fn session(bucket: &Bucket) -> String {
    let signed = "--aws-sigv4 aws:amz:us-east-1:sts -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY";
    bucket.run(&format!("curl -sSf {signed} -d 'Action=AssumeRole&Version=2011-06-15' $AWS_ENDPOINT_URL"))
}

/// Keys as a `credential_process` prints them.
fn as_json([id, secret]: [String; 2], expiration: &str) -> String {
    format!(r#"{{"Version":1,"AccessKeyId":"{id}","SecretAccessKey":"{secret}","Expiration":"{expiration}"}}"#)
}

#[test]
#[ignore = "needs S3"]
fn a_role_is_assumed_with_the_keys_of_another_profile() {
    let [id, secret] = keys();
    let (bucket, setup) = with_profiles(&format!(
        "[default]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = own\n\
         [profile own]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n\
         [profile round]\nrole_arn = r\nsource_profile = round\n"
    ));
    let has_token = |head: &str| head.contains("\nx-amz-security-token:") && !head.contains(&keys()[0]);
    let only_roles = relay(move |head| if has_token(head) { Fate::Pass } else { Fate::Answer(403, String::new()) });
    let job = "millrace sort $B/in -o $B/out; millrace sort $B/out";
    assert_eq!(bucket.run(&format!("{setup} AWS_ENDPOINT_URL_S3={only_roles}; {job}")), "a\n");
    bucket.refuses(&format!("{setup} AWS_PROFILE=round; millrace sort $B/in"), "go round in a circle");
}

#[test]
#[ignore = "needs S3"]
fn a_web_identity_comes_before_the_keys_of_a_profile() {
    let (bucket, setup) = with_profiles("[default]\naws_access_key_id = other\naws_secret_access_key = other\n");
    // MinIO takes tokens only from an identity provider. So a relay checks the token, and gives keys that MinIO has made.
    let made = session(&bucket);
    let answer = made.replace("AssumeRole", "AssumeRoleWithWebIdentity");
    assert_eq!(elements(&answer, "SessionToken").len(), 1);
    let service = relay(move |head| match head.contains("webidentitytoken=mine") {
        true => Fate::Answer(200, answer.clone()),
        false => {
            Fate::Answer(400, format!("<Error><Code>InvalidIdentityToken</Code><Message>{head}</Message></Error>"))
        }
    });
    let job = format!(
        "{setup} AWS_ENDPOINT_URL_STS={service} AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=token; millrace sort $B/in"
    );
    assert_eq!(bucket.run(&format!("printf mine > token; {job}")), "a\n");
    let message = bucket.refuses(&format!("printf hush > token; {job}"), "cannot get credentials");
    assert!(message.contains("InvalidIdentityToken") && !message.contains("hush"), "{message}");
}

#[test]
#[ignore = "needs S3"]
fn a_job_outlives_its_keys() {
    let (bucket, setup) = with_profiles("[default]\ncredential_process = cat keys.json\n");
    let soon = bucket.run("date -u -d '1 minute' +%FT%TZ");
    bucket.dir.write("keys.json", as_json(keys(), soon.trim()));
    // The second keys are those of a session, and from their first use the relay takes no others.
    let made = session(&bucket);
    let fields = ["AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"];
    let second: serde_json::Map<_, _> =
        fields.into_iter().map(|name| (name.into(), elements(&made, name).remove(0).into())).collect();
    let (file, mut is_first) = (bucket.dir.join("keys.json"), true);
    let endpoint = relay(move |head| {
        if std::mem::take(&mut is_first) {
            std::fs::write(&file, serde_json::to_string(&second).unwrap()).unwrap();
        } else if head.contains(&keys()[0]) {
            return crate::server::refusal(400, "ExpiredToken");
        }
        Fate::Pass
    });
    bucket.run(&format!("{setup} AWS_ENDPOINT_URL={endpoint}; millrace sort $B/in -o $B/out"));
    assert_eq!(bucket.curl("", "/out"), "a\n");
}

#[test]
#[ignore = "needs S3"]
fn the_keys_of_a_login_come_from_the_aws_command() {
    let (bucket, setup) = with_profiles("[profile work]\nsso_session = firm\n");
    bucket.dir.write("keys.json", as_json(keys(), "2099-01-01T00:00:00+00:00"));
    // No server for single sign-on can be had, so a script stands in for the command.
    bucket.dir.write("bin/aws", "#!/bin/sh\necho \"$@\" >> calls; cat keys.json 2> /dev/null\n");
    let job = format!("{setup} AWS_PROFILE=work PATH=$PWD/bin:$PATH; chmod +x bin/aws; millrace sort $B/in");
    assert_eq!(bucket.run(&job), "a\n");
    assert_eq!(bucket.dir.read("calls"), "configure export-credentials --format process --profile work\n");
    bucket.refuses(&format!("rm keys.json; {job}"), "log in with it");
}
