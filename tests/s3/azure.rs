//! `az://`, against Azurite. curl puts the inputs and reads the outputs.

use crate::common::Dir;
use crate::run::{complaint, printed};
use crate::server::{elements, refused_without_request};

/// A new container, and a local folder to run commands in.
struct Container(String, Dir);

impl Container {
    fn new() -> Self {
        let container = Self(format!("c{:016x}", fastrand::u64(..)), Dir::new());
        container.curl("-X PUT", "?restype=container&");
        container
    }

    /// `script` with `$C` for the container's URL.
    fn script(&self, script: &str) -> String {
        let connection = "AccountName=tests;AccountKey=$TEST_AZ_KEY;BlobEndpoint=$TEST_AZ";
        format!("C=az://{}; export AZURE_STORAGE_CONNECTION_STRING=\"{connection}\"; {script}", self.0)
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        printed(&self.1, &self.script(script))
    }

    #[track_caller]
    fn curl(&self, options: &str, rest: &str) -> String {
        self.run(&format!("curl -sSf {options} \"${{TEST_AZ:?}}/{}{rest}$TEST_AZ_TOKEN\"", self.0))
    }

    fn put(&self, name: &str) {
        self.curl(&format!("-H x-ms-blob-type:BlockBlob -T '{name}'"), &format!("/{}?", name.replace(' ', "%20")));
    }

    fn names(&self) -> Vec<String> {
        elements(&self.curl("", "?restype=container&comp=list&"), "Name")
    }
}

#[test]
#[ignore = "needs Azurite"]
fn files_and_folders_are_read_as_their_local_copies_are() {
    let container = Container::new();
    container
        .run("mkdir -p in/sub; millrace gen tera 3M -o in/tera; seq 9999 | gzip > 'in/sub/a b.gz'; touch in/empty");
    ["in/tera", "in/sub/a b.gz", "in/empty"].into_iter().for_each(|name| container.put(name));
    for path in ["in", "in/tera"] {
        container.run(&format!("cmp <(millrace sort $C/{path}) <(millrace sort {path})"));
    }
    for (url, expected) in
        [("$C/i", "No such file"), ("$C-absent/in", "no such bucket"), ("$C/in?sig=x", "take no token")]
    {
        assert!(complaint(&container.1, &container.script(&format!("millrace sort {url}"))).contains(expected));
    }
}

#[test]
#[ignore = "needs Azurite"]
fn a_job_writes_all_of_its_output_or_none() {
    let container = Container::new();
    container.run(
        "seq 1000000 > in; export MILLRACE_UPLOAD_PART_MIB=5; millrace sort -n in -o $C/file
        millrace sort /dev/null -o $C/empty; (echo n; cat in) | millrace select --format csv -o $C/t.parquet
        millrace sort in --parts 1 -o $C/folder
        if millrace stream -input in -output $C/out -mapper cat -reducer 'sh -c \"cat; exit 1\"'; then false; fi",
    );
    assert_eq!(container.names(), ["empty", "file", "folder/_SUCCESS", "folder/part-r-00000", "t.parquet"]);
    assert!(container.curl("", "/file?") == container.1.read("in"));
    assert_eq!(container.run("millrace agg --sum n $C/t.parquet --to csv"), "sum_n\n500000500000\n");
}

#[test]
#[ignore = "needs Azurite"]
fn a_token_gives_access_and_no_message_shows_one() {
    let container = Container::new();
    let job = |secret: &str| {
        let setting = format!("AZURE_STORAGE_CONNECTION_STRING=\"BlobEndpoint=$TEST_AZ/;{secret}\"");
        container.script(&format!("{setting}; echo a | millrace sort -o $C/a && millrace sort $C/a"))
    };
    assert_eq!(printed(&container.1, &job("SharedAccessSignature=$TEST_AZ_TOKEN")), "a\n");
    for secret in ["SharedAccessSignature=${TEST_AZ_TOKEN}hush", "AccountName=tests;AccountKey=hush"] {
        let message = complaint(&container.1, &job(secret));
        assert!(message.contains("access is denied") && !message.contains("hush"), "{message}");
    }
}

#[test]
#[ignore = "needs Azurite"]
fn without_credentials_no_request_is_made() {
    let job =
        |own| format!("AZURE_STORAGE_ACCOUNT=a AZURE_STORAGE_ENDPOINT=http://{own} IDENTITY_ENDPOINT=http://{own}");
    refused_without_request(|own| format!("{} millrace sort az://c/in", job(own)), "there are no Azure credentials");
}
