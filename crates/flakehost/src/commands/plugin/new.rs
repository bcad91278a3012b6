//! `flakehost plugin new`: a crate from templates/.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context as _, Result, bail, ensure};
use flakehost_host::registry::Registry;
use flakehost_plugin::kit;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, and its folder's
    name: String,
    /// Where the SDK is: a checkout of flakehost, or its git URL
    #[arg(long, value_name = "PATH|GIT-URL")]
    sdk: String,
    /// Write a cause classifier instead of a parser
    #[arg(long)]
    classifier: bool,
}

/// The source, fixture and snapshot in a folder of templates/.
macro_rules! template {
    ($kind:literal) => {
        [
            include_str!(concat!("../../../templates/", $kind, "/lib.rs")),
            include_str!(concat!("../../../templates/", $kind, "/sample.log")),
            include_str!(concat!("../../../templates/", $kind, "/snapshot.txt")),
        ]
    };
}

pub fn run(Args { name, sdk, classifier }: &Args) -> Result<()> {
    ensure!(kit::is_valid_name(name), "{name:?} cannot be a plugin's name. Use lower-case letters, digits and dashes");
    ensure!(Registry::built_in()?.get(name).is_none(), "`{name}` is a built-in plugin. Choose another name");
    let sdk = dependency(sdk)?;
    match fs::create_dir(name) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            bail!("{name} already exists. Choose another name")
        }
        made => made.with_context(|| format!("cannot make the folder {name}"))?,
    }
    let library = format!("flakehost_plugin_{}", name.replace('-', "_"));
    let [source, fixture, snapshot] = if *classifier { template!("classifier") } else { template!("parser") };
    let files = [
        ("Cargo.toml", include_str!("../../../templates/manifest.toml")),
        (".gitignore", "/target\n*.snap.new\n"),
        ("src/lib.rs", source),
        ("fixtures/sample.log", fixture),
        (&format!("src/snapshots/{library}__tests__fixtures@sample.log.snap"), snapshot),
    ];
    for (file, text) in files {
        output::write_file(&Path::new(name).join(file), &text.replace("{{name}}", name).replace("{{sdk}}", &sdk))?;
    }
    output::note(format_args!(
        "Wrote {name}/. Start with src/lib.rs, then:\n  cd {name}\n  cargo test\n  cargo build\n  \
         flakehost plugin check target/debug/{DLL_PREFIX}{library}{DLL_SUFFIX} fixtures"
    ));
    Ok(())
}

/// The SDK's entry in a Cargo.toml.
fn dependency(sdk: &str) -> Result<String> {
    let (key, value) = match sdk.strip_prefix("git@").and_then(|rest| rest.split_once(':')) {
        _ if sdk.contains("://") => ("git", sdk.to_owned()),
        // Cargo takes no scp-style address.
        Some((host, path)) => ("git", format!("ssh://git@{host}/{}", path.trim_start_matches('/'))),
        None => {
            let candidates = [Path::new(sdk).join("crates/flakehost-plugin"), sdk.into()];
            let found = candidates.iter().find(|folder| folder.join("include/flakehost_plugin.h").is_file());
            let found =
                found.with_context(|| format!("{sdk} is not a checkout of flakehost. Give --sdk one, or a git URL"))?;
            ("path", dunce::canonicalize(found)?.display().to_string())
        }
    };
    Ok(toml_edit::InlineTable::from_iter([(key, value)]).to_string())
}
