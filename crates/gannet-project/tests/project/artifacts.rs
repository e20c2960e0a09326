//! Artifacts: real solc output, laid out as each tool lays it out. forge's own come from forge.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use gannet_project::{Kind, Options, Project, selector, solc_executable};
use serde_json::{Value, json};

use crate::{Folder, assertions, pinned};

const SOURCES: [(&str, &str, &str); 3] = [
    (
        "Base",
        "contracts/Base.sol",
        "contract Base {\r\n\r\n uint total; function check() public { assert(total != 3); }\r\n}",
    ),
    (
        "Main",
        "contracts/Main.sol",
        "import './Base.sol'; import './tools/Math.sol';\ncontract Main is Base {
        function add(uint8 a, address) public { total += Math.twice(a);\n assert(total != 4); }\n}",
    ),
    (
        "Math",
        "contracts/tools/Math.sol",
        "library Math { function twice(uint a) public returns (uint) { return a * 2; } }",
    ),
];

/// A project's sources on disk, and solc's input and output for them.
struct Build {
    folder: Folder,
    input: Value,
    output: Value,
    prefix: &'static str,
}

impl Build {
    /// `prefix` goes before the files' names in the compiler's input.
    fn new(version: &str, prefix: &'static str) -> Self {
        let sources: Value = SOURCES
            .iter()
            .map(|(_, file, text)| (format!("{prefix}{file}"), json!({ "content": text })))
            .collect();
        let selection =
            json!({ "*": { "": ["ast"], "*": ["abi", "metadata", "evm.bytecode", "evm.deployedBytecode"] } });
        let input = json!({ "language": "Solidity", "sources": sources, "settings": { "outputSelection": selection } });
        let solc = solc_executable(&version.parse().unwrap(), &pinned(version)).unwrap();
        let mut command = Command::new(solc);
        let mut child = command
            .arg("--standard-json")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
        let output = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        Self { folder: Folder::with(&SOURCES.map(|(_, file, text)| (file, text))), input, output, prefix }
    }

    /// Each contract's name, file, and part of the output.
    fn contracts(&self) -> [(&str, &str, &Value); 3] {
        SOURCES.map(|(name, file, _)| {
            (name, file, &self.output["contracts"][format!("{}{file}", self.prefix)][name])
        })
    }

    fn write_hardhat_artifacts(&self, extra: impl Fn(&str) -> Value) {
        for (name, file, compiled) in self.contracts() {
            let (deploy, runtime) = (&compiled["evm"]["bytecode"], &compiled["evm"]["deployedBytecode"]);
            let mut artifact = json!({
                "contractName": name, "sourceName": file, "abi": compiled["abi"],
                "bytecode": hex(deploy), "deployedBytecode": hex(runtime),
                "linkReferences": deploy["linkReferences"], "deployedLinkReferences": runtime["linkReferences"],
            });
            artifact.as_object_mut().unwrap().extend(extra(file).as_object().unwrap().clone());
            self.folder.write(&format!("artifacts/{file}/{name}.json"), artifact);
        }
    }

    fn remove(&self, folder: &str) {
        std::fs::remove_dir_all(self.folder.path(folder)).unwrap();
    }
}

fn hex(code: &Value) -> String {
    format!("0x{}", code["object"].as_str().unwrap())
}

#[track_caller]
fn assert_links(project: &Project) {
    let main = project.choose(None).unwrap();
    assert_eq!((&*main.name, main.abi.functions.len()), ("Main", 2));
    let [library] = project.libraries(main).unwrap()[..] else { panic!("not one library") };
    assert_eq!((&*library.name, library.kind), ("Math", Kind::Library));
}

#[track_caller]
fn assert_complete(project: &Project, version: &str) {
    assert_links(project);
    assert_eq!(project.warnings, [""; 0]);
    let main = project.choose(None).unwrap();
    assert_eq!(main.compiler, version.parse().ok());
    assert_eq!(assertions(main), ["contracts/Base.sol:3 check", "contracts/Main.sol:4 add"]);
}

fn operation_count(project: &Project) -> Option<usize> {
    project.choose(None).unwrap().runtime.as_ref().unwrap().operations().map(|operations| operations.len())
}

#[test]
fn standard_json_finds_its_sources_and_distrusts_changed_ones() {
    let build = Build::new("0.7.6", "");
    build.folder.write("build/output.json", format!("\u{feff}{:#}", build.output));
    let project = build.folder.load("build/output.json");
    assert_complete(&project, "0.7.6");
    assert_eq!(operation_count(&project), Some(1));

    build.folder.write("contracts/Base.sol", format!("\n{}", SOURCES[0].2));
    let project = build.folder.load("build/output.json");
    assert_eq!(assertions(project.choose(None).unwrap()), ["contracts/Main.sol:4 add"]);
    assert!(project.warnings[0].contains("Base.sol has changed"));
}

#[test]
fn combined_json_has_its_abi_as_a_string_or_as_json() {
    for (version, quoted) in [("0.4.26", true), ("0.8.19", false)] {
        let build = Build::new(version, "");
        let contracts = build.contracts().map(|(name, file, compiled)| {
            let (deploy, runtime) = (&compiled["evm"]["bytecode"], &compiled["evm"]["deployedBytecode"]);
            let abi = if quoted { compiled["abi"].to_string().into() } else { compiled["abi"].clone() };
            let entry = json!({
                "abi": abi, "bin": deploy["object"], "bin-runtime": runtime["object"],
                "srcmap": deploy["sourceMap"], "srcmap-runtime": runtime["sourceMap"],
            });
            (format!("{file}:{name}"), entry)
        });
        let (contracts, files) = (Value::from_iter(contracts), SOURCES.map(|(_, file, _)| file));
        let long_version = format!("{version}+commit.00000000.Linux.g++");
        build.folder.write(
            "combined.json",
            json!({ "contracts": contracts, "sourceList": files, "version": long_version }),
        );
        let project = build.folder.load("combined.json");
        assert_complete(&project, version);
        assert_eq!(operation_count(&project), None);

        build.folder.write("contracts/Base.sol", format!("// no hash gives this away\n{}", SOURCES[0].2));
        assert!(build.folder.load("combined.json").warnings[0].contains("Base.sol has changed"));
    }
}

#[test]
fn hardhat_2_uses_build_info_and_does_without() {
    let build = Build::new("0.7.6", "");
    build.write_hardhat_artifacts(|_| json!({ "_format": "hh-sol-artifact-1" }));
    let info = json!({ "_format": "hh-sol-build-info-1", "id": "ab", "solcVersion": "0.7.6", "input": build.input, "output": build.output });
    build.folder.write("artifacts/build-info/ab.json", info);
    build.folder.write(
        "artifacts/contracts/Main.sol/Main.dbg.json",
        json!({ "buildInfo": "..\\..\\build-info\\ab.json" }),
    );
    build.remove("contracts");
    for target in ["artifacts/contracts/Main.sol/Main.json", "artifacts/build-info/ab.json"] {
        assert_complete(&build.folder.load(target), "0.7.6");
    }
    build.remove("artifacts/build-info");
    assert_links(&build.folder.load("artifacts/contracts/Main.sol/Main.json"));
    build.remove("artifacts/contracts/tools");
    build.folder.refuses(
        "artifacts/contracts/Main.sol/Main.json",
        "unlinked library: the code calls contracts/tools/Math.sol:Math",
    );
}

#[test]
fn hardhat_3_splits_build_info_and_renames_files() {
    let build = Build::new("0.8.19", "project/");
    build.write_hardhat_artifacts(|file| {
        json!({ "_format": "hh3-artifact-1", "buildInfoId": "solc-0_8_19-ab", "inputSourceName": format!("project/{file}") })
    });
    let info = json!({ "_format": "hh3-sol-build-info-1", "id": "solc-0_8_19-ab", "solcVersion": "0.8.19", "input": build.input });
    let output =
        json!({ "_format": "hh3-sol-build-info-output-1", "id": "solc-0_8_19-ab", "output": build.output });
    build.folder.write("artifacts/build-info/solc-0_8_19-ab.json", info);
    build.folder.write("artifacts/build-info/solc-0_8_19-ab.output.json", output);
    build.remove("contracts");
    for target in
        ["artifacts/contracts/Main.sol/Main.json", "artifacts/build-info/solc-0_8_19-ab.output.json", ""]
    {
        assert_complete(&build.folder.load(target), "0.8.19");
    }
    build.remove("artifacts/build-info");
    assert_links(&build.folder.load("artifacts/contracts/Main.sol/Main.json"));
}

#[test]
fn truffle_embeds_sources_and_links_by_name() {
    for (version, prefix) in [("0.4.26", "/elsewhere/"), ("0.7.6", "project:/")] {
        let build = Build::new(version, prefix);
        for ((name, file, compiled), (.., text)) in build.contracts().into_iter().zip(SOURCES) {
            let (deploy, runtime) = (&compiled["evm"]["bytecode"], &compiled["evm"]["deployedBytecode"]);
            let renamed = |code| {
                let mut hex = hex(code);
                if let Some(start) = hex.find("__") {
                    hex.replace_range(start..start + 40, &format!("__{:_<38}", "Math"));
                }
                hex
            };
            let artifact = json!({
                "contractName": name, "abi": compiled["abi"], "bytecode": renamed(deploy), "deployedBytecode": renamed(runtime),
                "metadata": if version == "0.4.26" { &Value::Null } else { &compiled["metadata"] },
                "sourceMap": deploy["sourceMap"], "deployedSourceMap": runtime["sourceMap"],
                "source": text, "sourcePath": format!("/elsewhere/{file}"),
                "ast": build.output["sources"][format!("{prefix}{file}")]["ast"],
                "compiler": { "name": "solc", "version": format!("{version}+commit.00000000.Emscripten.clang") },
            });
            build.folder.write(&format!("build/contracts/{name}.json"), artifact);
        }
        build.remove("contracts");
        for target in ["build/contracts/Main.json", ""] {
            let project = build.folder.load(target);
            assert_complete(&project, version);
            assert_eq!(operation_count(&project), Some(1));
        }
    }
}

#[test]
fn forge_artifacts_survive_an_incremental_build() {
    let folder = Folder::with(&SOURCES.map(|(_, file, text)| (file, text)));
    folder.write("foundry.toml", "[profile.default]\nsrc = 'contracts'\noffline = true");
    let solc = solc_executable(&"0.8.19".parse().unwrap(), &pinned("0.8.19")).unwrap();
    let forge = || {
        let mut forge = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/bin/forge"));
        let output = forge.args(["build", "--use"]).arg(&solc).current_dir(folder.path("")).output();
        let output = output.expect("scripts/install-tools installs forge");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    forge();
    assert_complete(&folder.load("out/Main.sol/Main.json"), "0.8.19");
    // The new file sorts first, so the second build gives the others new numbers.
    folder.write("contracts/A.sol", "interface A {}");
    folder.write("contracts/Main.sol", format!("{} import './A.sol';", SOURCES[1].2));
    forge();
    for target in ["out/Main.sol/Main.json", "out"] {
        assert_complete(&folder.load(target), "0.8.19");
    }
    std::fs::remove_dir_all(folder.path("out/build-info")).unwrap();
    assert_complete(&folder.load("out/Main.sol/Main.json"), "0.8.19");
}

#[test]
fn separate_files_find_each_other_by_name() {
    let build = Build::new("0.4.26", "");
    for (name, _, compiled) in build.contracts() {
        build.folder.write(&format!("{name}.bin"), hex(&compiled["evm"]["bytecode"]) + "\r\n");
        build.folder.write(&format!("{name}.bin-runtime"), &hex(&compiled["evm"]["deployedBytecode"])[2..]);
        build.folder.write(&format!("{name}.abi"), &compiled["abi"]);
    }
    for target in ["Main.bin", "Main.bin-runtime", "Main.abi"] {
        let project = build.folder.load(target);
        assert_links(&project);
        let main = project.choose(None).unwrap();
        assert!(main.deploy.is_some() && main.runtime.is_some() && !main.abi_is_recovered);
    }
}

#[test]
fn bytecode_alone_gives_up_its_functions_and_its_compiler() {
    let build = Build::new("0.8.19", "");
    let (.., compiled) = build.contracts()[1];
    let trailer = "\n\n// $00$ -> contracts/tools/Math.sol:Math\n";
    build.folder.write("deploy.hex", hex(&compiled["evm"]["bytecode"]) + trailer);
    build.folder.write("chain.txt", hex(&compiled["evm"]["deployedBytecode"]));
    build.folder.write("names.json", &compiled["abi"]);
    let named = build
        .folder
        .load_with("chain.txt", Options { abi: Some(build.folder.path("names.json")), ..Options::default() });
    let named = named.unwrap();
    let add = &named.choose(None).unwrap().abi.functions["add"][0];
    for (target, can_deploy) in [("deploy.hex", true), ("chain.txt", false)] {
        let project = build.folder.load(target);
        let contract = project.choose(None).unwrap();
        assert_eq!((contract.deploy.is_some(), &contract.compiler), (can_deploy, &"0.8.19".parse().ok()));
        assert_eq!(
            contract.runtime.as_ref().unwrap().bytes,
            named.contracts[0].runtime.as_ref().unwrap().bytes
        );
        let recovered =
            contract.abi.functions().find(|function| selector(function) == add.selector()).unwrap();
        assert!(contract.abi_is_recovered && recovered.signature().ends_with("(uint8,address)"));
    }
    build.folder.refuses("deploy.hex", "the code calls contracts/tools/Math.sol:Math");
}

#[test]
fn deploy_code_alone_gives_up_the_number_of_its_arguments() {
    for version in ["0.4.26", "0.7.6", "0.8.19"] {
        let source = "contract Three { uint t; constructor(uint a, address b, bool c) public { if (c) t = a + uint160(b); } }
            contract None { uint t = 1; }";
        let folder = Folder::with(&[("A.sol", source)]);
        let project = folder.load_with("A.sol", pinned(version)).unwrap();
        for (name, count) in [("Three", Some(3)), ("None", None)] {
            folder.write("bare.bin", &project.choose(Some(name)).unwrap().deploy.as_ref().unwrap().bytes);
            let constructor = folder.load("bare.bin").contracts[0].abi.constructor.clone();
            assert_eq!(constructor.map(|constructor| constructor.inputs.len()), count, "{version}");
        }
    }
}

#[test]
fn a_name_from_an_artifact_is_one_word() {
    let artifact = json!({ "contractName": "A {}\n", "deployedBytecode": "0x00" }).to_string();
    assert_eq!(Folder::with(&[("A.json", &artifact)]).load("A.json").choose(None).unwrap().name, "A____");
}

#[test]
fn damaged_artifacts_are_refused_with_the_cause() {
    let build = Build::new("0.8.19", "");
    let (json, code) = (build.output.to_string(), hex(&build.contracts()[0].2["evm"]["bytecode"]));
    let deep_type = json!({ "abi": [{ "name": "f", "inputs": [{ "name": "", "type": format!("uint{}", "[]".repeat(9_000)) }] }], "bytecode": code });
    for (name, text, cause) in [
        ("half.json", &json[..json.len() / 2], "the artifact is truncated"),
        ("odd.bin", &code[..101], "odd number of digits"),
        ("short.bin", &code[..200], "the bytecode is truncated"),
        (
            "short.json",
            &json!({ "bytecode": &code[..200], "deployedBytecode": "0x00" }).to_string(),
            "the bytecode is truncated",
        ),
        ("words.bin", "hello", "not hexadecimal"),
        ("notes.txt", "hello", "not a .sol file"),
        ("empty.json", "", "the file is empty"),
        ("package.json", r#"{"name": "x"}"#, "not a forge, Hardhat, Truffle or solc artifact"),
        ("lonely.abi", "[]", "an ABI has no code"),
        ("face.json", r#"{"abi": [], "bytecode": "0x"}"#, "nothing to call"),
        ("failed.json", r#"{"errors": [{"severity": "error", "message": "oh"}]}"#, "failed compilation"),
        (
            "deep.json",
            &format!(r#"{{"bytecode": "0x00", "abi": {}{}}}"#, "[".repeat(9_000), "]".repeat(9_000)),
            "recursion limit",
        ),
        ("type.json", &deep_type.to_string(), "longer than the limit"),
    ] {
        build.folder.write(name, text);
        build.folder.refuses(name, cause);
    }
}
