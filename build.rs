//! Links the command at a fixed address on Linux, so that it starts sooner.
//!
//! Otherwise the loader rewrites over 50,000 pointers at each start, most of them for features that the job does not use. So the
//! command's own code has no random address, though the heap, the stack and the shared libraries do.

fn main() {
    let setting = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") == "linux" && setting("ENV") == "gnu" && !setting("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
