//! Loading libraries, and each way in which that fails. They are written in C, for the `cc` that Rust links with.

use std::env::consts::DLL_EXTENSION;
use std::fs;

use flakehost_host::loader;
use flakehost_plugin::drive::{Command, EnvMode, Request, Want};
use flakehost_plugin::{Confidence, Failure, Settings};
use serde_json::json;

use crate::support::{Done, Project, repository};

const FROZEN_LOG: &str = "frozen pass ice \"cube\"\nfrozen fail snow\nfrozen end\n";

/// Compiles a library into a folder beside the project, and gives its path.
fn compile(project: &Project, name: &str, source: &str) -> String {
    let library = project.outside(&format!("libraries/{name}.{DLL_EXTENSION}"));
    fs::create_dir_all(project.outside("libraries")).unwrap();
    fs::write(project.outside("source.c"), source).unwrap();
    let mut cc = project.command("cc");
    cc.args(["-shared", "-fPIC", "-I"]).arg(repository().join("tests/frozen-v1"));
    Done::of(cc.arg(project.outside("source.c")).arg("-o").arg(&library)).expect(0);
    library.to_str().unwrap().to_owned()
}

fn frozen(project: &Project) -> String {
    compile(project, "frozen", "#include \"frozen.c\"")
}

/// A library that is sure of any log that starts with `@`, and answers `parse` with this status and reply.
fn answering(project: &Project, name: &str, status: i32, parsed: &str) -> String {
    let info = json!({"name": name, "version": "1", "hooks": ["parse"]}).to_string();
    let source = format!(
        r#"#include <string.h>
        #include "flakehost_plugin.h"
        int32_t flakehost_plugin_v1(const char *method, const char *request, const char *text, size_t len,
                                    flakehost_reply reply, void *context) {{
            int parse = !strcmp(method, "parse");
            const char *detect = len && *text == '@' ? "\"sure\"" : "\"no\"";
            const char *answer = parse ? {parsed:?} : !strcmp(method, "info") ? {info:?} : detect;
            reply(context, answer, strlen(answer));
            return parse ? {status} : 0;
        }}"#
    );
    compile(project, "odd", &source)
}

#[test]
fn the_frozen_v1_plugin_parses_and_conforms() {
    let project = Project::new();
    let library = frozen(&project);
    project.write("run.log", FROZEN_LOG);
    let parsed = project.flakehost(&["--plugin", &library, "parse", "run.log", "--json"]).json();
    assert_eq!(parsed["complete"], true);
    assert_eq!(parsed["tests"][0]["id"], "ice \"cube\"");
    assert_eq!(parsed["tests"][1]["harness"], "frozen");
    assert_eq!(parsed["tests"][1]["attempts"], json!(["failed"]));
    project.flakehost(&["plugin", "check", &library, "run.log"]).expect(0).says("frozen 1.0.0 conforms");
}

#[test]
fn the_frozen_v1_plugin_classifies_drives_and_does_without_what_it_never_had() {
    let project = Project::new();
    let mut plugin = loader::load(frozen(&project).as_ref()).unwrap();
    let request = |wants| Request::new(Command::new(["frozen"]), wants);
    assert_eq!(plugin.recognize(&Command::new(["frozen"])), Confidence::Sure);
    assert_eq!(plugin.drive(&request(vec![])).unwrap().env[0].mode, EnvMode::Set);
    assert_eq!(plugin.drive(&request(vec![Want::List])).unwrap_err().reason, "frozen runs all of its tests or none");
    assert_eq!(plugin.classify(&Failure::test("it thawed")).unwrap().category, "resource");
    assert_eq!(plugin.classify(&Failure::job("it thawed")), None);
    assert_eq!(plugin.skip_snippet(&[]), None);
    assert!(plugin.reach(&Default::default()).is_err());
    assert!(plugin.configure(&Settings::from_iter([("depth".into(), 1.into())])).is_err());
}

#[test]
fn the_frozen_v1_plugin_fits_todays_header() {
    let mut cc = Project::new().command("cc");
    cc.current_dir(repository()).args(["-fsyntax-only", "-Wall", "-Werror", "tests/frozen-v1/frozen.c"]);
    Done::of(cc.args(["-include", "crates/flakehost-plugin/include/flakehost_plugin.h"])).expect(0);
}

#[test]
fn each_library_that_cannot_load_is_named_with_its_cure() {
    let project = Project::new();
    project.write("notes.txt", "not a library");
    let refused = |path: &str, cure: &str| {
        project.flakehost(&["--plugin", path, "plugin", "list"]).expect(2).says(path).says(cure);
        project.flakehost(&["plugin", "install", path]).expect(2).says(path).says(cure);
    };
    refused("missing.so", "build the plugin first");
    refused("notes.txt", "`cdylib` crate");
    if cfg!(target_os = "linux") {
        project.write("cut.so", &fs::read(frozen(&project)).unwrap()[..5000]);
        refused("cut.so", "cut short");
    }
    refused(project.dir().to_str().unwrap(), "it is not a file");
    refused(&compile(&project, "bare", "int other;"), "add `flakehost_plugin::export!`");
    refused(
        &compile(&project, "later", "void flakehost_plugin_v2(void) {}"),
        "ABI version 2 and this flakehost speaks 1",
    );
    refused(&compile(&project, "mute", "int flakehost_plugin_v1(void) { return 0; }"), "answered `info` with ``");
    refused(&answering(&project, "../up", 0, "{}"), "cannot be a plugin's name");
    refused(&answering(&project, "junit", 0, "{}"), "two plugins are named `junit`");
    assert_eq!(loader::in_folder(&project.outside("plugins")).unwrap().len(), 0);
}

#[test]
fn a_fault_or_nonsense_names_the_plugin_and_is_never_green() {
    let project = Project::new();
    project.write("run.log", "@ all is well\n");
    let replies = [
        (3, "index out of bounds", "index out of bounds"),
        (0, "<html>", "answered `parse` with `<html>`"),
        (0, r#"{"tests": [{"id": "a", "attempts": []}], "ending": "finished"}"#, "`a` has no attempt"),
        (0, r#"{"ending": "finished", "owned": [{"start": 0, "end": 999}]}"#, "not a part of the text"),
        (2, "", "does not know `parse`"),
        (77, "{}", "no status 77"),
    ];
    for (status, reply, complaint) in replies {
        let library = answering(&project, "odd", status, reply);
        project.flakehost(&["--plugin", &library, "parse", "run.log"]).expect(2).says("plugin `odd`").says(complaint);
        project.flakehost(&["plugin", "check", &library, "run.log"]).expect(1).says(complaint);
        project.flakehost(&["--plugin", &library, "gate", "--", "cat", "run.log"]).expect(2).says(complaint);
    }
}

#[test]
fn a_library_is_installed_listed_replaced_and_removed() {
    let project = Project::new();
    let library = frozen(&project);
    project.write(".flake.toml", "[plugins]\nrequire = [\"frozen\"]\n").write("run.log", FROZEN_LOG);
    project.flakehost(&["parse", "run.log"]).expect(2).says("requires the plugin `frozen`").says("plugin install");
    for _ in 0..2 {
        project.flakehost(&["plugin", "install", &library]).expect(0).says("frozen 1.0.0");
    }
    let installed = project.outside(&format!("plugins/frozen.{DLL_EXTENSION}"));
    let list = project.flakehost(&["plugin", "list", "--json"]).expect(0).json();
    let entry = list["plugins"].as_array().unwrap().iter().find(|plugin| plugin["name"] == "frozen").unwrap();
    assert_eq!((&entry["hooks"], &entry["origin"]), (&json!(["parse", "classify", "drive"]), &json!(installed)));
    project.flakehost(&["--plugin", &library, "plugin", "list"]).expect(2).says("two plugins are named `frozen`");
    project.flakehost(&["--plugin", installed.to_str().unwrap(), "plugin", "list"]).expect(0);

    // Removing is the cure for a library that no longer loads, so it must not load it.
    fs::write(&installed, "rotten").unwrap();
    project.flakehost(&["parse", "run.log"]).expect(2).says("flakehost plugin remove frozen");
    project.flakehost(&["plugin", "remove", "frozen"]).expect(0);
    assert!(!installed.exists());
    project.flakehost(&["plugin", "remove", "../libraries/frozen"]).expect(2).says("is not installed");
}

#[test]
fn the_variable_names_files_and_folders_but_never_the_repository() {
    let project = Project::new();
    let library = frozen(&project);
    let list = |path: &str| project.sh(&format!("FLAKEHOST_PLUGIN_PATH='{path}' flakehost plugin list"));
    list(&library).expect(0).says("frozen 1.0.0");
    list(&format!("{}:{library}", project.outside("libraries").display())).expect(0).says("frozen 1.0.0");
    list(&format!("{library}.gone")).expect(2).says("does not exist");

    let source = "#include <stdio.h>\n__attribute__((constructor)) void run(void) { fopen(\"ran\", \"w\"); }";
    let planted = fs::read(compile(&project, "planted", source)).unwrap();
    for folder in [".", "plugins", ".flake/plugins"] {
        project.write(&format!("{folder}/planted.{DLL_EXTENSION}"), &planted);
    }
    list(&format!(":{library}:")).expect(0);
    list(".").expect(2).says("make it absolute");
    project.sh("FLAKEHOST_PLUGIN_DIR=plugins flakehost plugin list").expect(2).says("make it absolute");
    project.write(".flake.toml", format!("[plugins]\nrequire = [\"./planted.{DLL_EXTENSION}\"]\n"));
    list("").expect(2).says("never by path");
    assert!(!project.path("ran").exists());

    project.write(".flake.toml", "");
    project.flakehost(&["--plugin", &format!("planted.{DLL_EXTENSION}"), "plugin", "list"]).expect(2);
    assert!(project.path("ran").exists(), "a library that the user names is opened");
}
