//! Compiles the library in `preload/` for the target, so that the binary can carry it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("Cargo did not set {name}"));
    println!("cargo::rerun-if-changed=preload");
    let library = Path::new(&variable("OUT_DIR")).join("preload.so");
    let system = ["OS", "ENV", "ARCH", "POINTER_WIDTH"].map(|part| variable(&format!("CARGO_CFG_TARGET_{part}")));
    if !matches!(system.each_ref().map(String::as_str), ["linux", "gnu", "x86_64" | "aarch64", "64"]) {
        // The lab takes an empty library to mean that there is none for this system.
        return std::fs::write(library, []).expect("cannot write to OUT_DIR");
    }
    // Under `cargo clippy`, the workspace's wrapper lints the library as it does any other crate.
    let wrapper = env::var("RUSTC_WORKSPACE_WRAPPER").ok().filter(|wrapper| !wrapper.is_empty());
    let words: Vec<String> = wrapper.into_iter().chain([variable("RUSTC")]).collect();
    let mut rustc = Command::new(&words[0]);
    rustc.args(&words[1..]).args(["preload/lib.rs", "--crate-name=flakehost_preload", "--crate-type=cdylib"]);
    rustc.args(["--edition=2024", "--target", &variable("TARGET"), "-o"]).arg(library);
    rustc.args(["-Cpanic=abort", "-Copt-level=2", "-Clto", "-Cstrip=symbols", "-Clink-arg=-Wl,-z,defs"]);
    // A thread that exits or is cancelled unwinds through the library.
    rustc.arg("-Cforce-unwind-tables=yes");
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().expect("cannot start rustc").success(), "cannot compile preload/lib.rs");
}
