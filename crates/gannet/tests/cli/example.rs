//! The example that the README starts with.

use gannet_project::{Options, load};

use crate::support::{Run, Sandbox, repository};

#[test]
fn the_artifact_gives_its_bug_without_any_compiler() {
    let sandbox = Sandbox::new();
    let artifact = repository("examples/Bank.json");
    let mut command = sandbox.command(&["fuzz", artifact.to_str().unwrap(), "--until-finding", "--json"]);
    command.args(["--workers", "1", "--seed", "1", "--max-txs", "1000000"]);
    command.env("PATH", "").env("HOME", sandbox.path("")).env("GANNET_CACHE", sandbox.path("cache"));
    let theft = Run::from(command.output().unwrap()).exits(1).finding("ether-theft");
    assert_eq!(theft["location"], "Bank.sol:15");
    assert_eq!(theft["steps"], 4);
}

#[test]
fn the_artifact_matches_its_source() {
    let code = |file: &str| {
        let project = load(&repository(file), &Options { no_download: true, ..Options::default() }).unwrap();
        let bank = project.choose(None).unwrap();
        (bank.abi.clone(), bank.deploy.as_ref().unwrap().bytes.clone())
    };
    assert_eq!(code("examples/Bank.json"), code("examples/Bank.sol"), "see examples/README.md");
}
