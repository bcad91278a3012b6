//! Pauses goroutines, by starting `go test` through a helper that compiles the module with an overlay.

use flakehost_plugin::drive::{Command, Invocation, Request, Unsupported, remove_flags, remove_options};

/// Puts the helper in front of `go test`.
pub fn load(request: &Request, invocation: &mut Invocation) -> Result<(), Unsupported> {
    let command = Command::new(&invocation.argv);
    let is_test = |at: &usize| command.argv.get(at + 1).is_some_and(|word| word == "test");
    let Some(at) = command.find(&["go"]).filter(is_test).filter(|_| !request.command.sealed) else {
        return Err(Unsupported::new("pauses need a `go test` command that flakehost can change"));
    };
    if command.has_flag(&["-overlay", "-C"]) {
        return Err(Unsupported::new("pauses cannot be combined with `-overlay` or `-C`"));
    }
    // Coverage and vet read the files on disk, and not those of an overlay.
    remove_flags(&mut invocation.argv, &["-cover"]);
    remove_options(&mut invocation.argv, &["-covermode", "-coverpkg", "-coverprofile", "-vet"]);
    let helper = [command.argv[at].clone(), "run".into(), request.scratch_path("overlay.go"), request.scratch.clone()];
    invocation.argv.splice(at..at, helper);
    invocation.files.insert("overlay.go".into(), include_str!("../helper/overlay/main.go").into());
    invocation.files.insert("pause.go.txt".into(), include_str!("../helper/flakehostpause/pause.go").into());
    Ok(())
}
