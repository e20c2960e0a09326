//! Solidity files and project folders.

use alloy_primitives::Address;
use gannet_project::{Kind, Options, solc_executable};

use crate::{Folder, assertions, pinned};

/// A file for solc 0.8.19.
fn modern(body: &str) -> String {
    format!("pragma solidity 0.8.19;\n{body}")
}

fn compiler(folder: &Folder, target: &str) -> String {
    folder.load(target).choose(None).unwrap().compiler.as_ref().unwrap().to_string()
}

#[test]
fn imports_resolve_as_in_forge_and_hardhat() {
    let main = modern(
        r#"import "./Near.sol"; import "../../outside/Far.sol"; import "src/Near.sol";
        import "listed/Listed.sol"; import {Configured} from "configured/Configured.sol";
        import "@scope/package/Packaged.sol"; import "detected/Detected.sol"; import "@own/Own.sol";
        contract Main is Near, Far, Listed, Configured, Packaged, Detected, Own { function f() public {} }"#,
    );
    let folder = Folder::with(&[
        ("app/foundry.toml", "[profile.default]\nremappings = ['configured/=vendor/two']"),
        ("app/remappings.txt", "\u{feff}listed/=vendor/one/\r\n\r\n"),
        ("app/src/Main.sol", &main),
        ("app/src/Near.sol", "contract Near {}"),
        ("outside/Far.sol", "contract Far {}"),
        ("app/vendor/one/Listed.sol", "contract Listed {}"),
        ("app/vendor/two/Configured.sol", "contract Configured {}"),
        ("node_modules/@scope/package/Packaged.sol", "import './Inner.sol'; contract Packaged is Inner {}"),
        ("node_modules/@scope/package/Inner.sol", "contract Inner {}"),
        ("app/lib/detected/src/Detected.sol", "contract Detected {}"),
        ("app/lib/other/remappings.txt", "@own/=contracts/"),
        ("app/lib/other/contracts/Own.sol", "contract Own {}"),
    ]);
    let project = folder.load("app/src/Main.sol");
    assert_eq!(project.contracts.len(), 9);
    assert_eq!(project.contracts.iter().filter(|contract| contract.in_target).count(), 1);
    assert_eq!(project.choose(None).unwrap().bases.len(), 7);
}

#[test]
fn a_file_saved_on_windows_compiles_like_a_clean_one() {
    let clean = "pragma solidity 0.7.6;\n// café\ncontract Odd {\n function f(uint a) public {\n  assert(a != 1);\n }\n}\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let folder = Folder::with(&[("clean/My File.SOL", clean), ("saved copy/My File.SOL", &saved)]);
    let [clean, saved] = ["clean/My File.SOL", "saved copy/My File.SOL"].map(|path| folder.load(path));
    let [clean, saved] = [&clean, &saved].map(|project| project.choose(None).unwrap());
    assert_eq!(assertions(saved), ["My File.SOL:5 f"]);
    assert_eq!(saved.deploy.as_ref().unwrap().bytes, clean.deploy.as_ref().unwrap().bytes);
}

#[test]
fn an_open_pragma_falls_back_to_the_series_that_the_file_was_written_for() {
    let folder = Folder::with(&[
        ("Old.sol", "pragma solidity >=0.4.22; contract Old { function Old() public {} function f() {} }"),
        ("Bare.sol", "contract Bare { uint[] a; function f() public { msg.sender.transfer(1); } }"),
        ("Wrong.sol", "contract Wrong { function f() { missing = 1; } function() payable {} }"),
    ]);
    assert!(compiler(&folder, "Old.sol").starts_with("0.4."));
    assert!(compiler(&folder, "Bare.sol").starts_with("0.7."));
    folder.refuses("Wrong.sol", "Undeclared identifier");
}

#[test]
fn a_release_whose_package_holds_another_compiler_is_taken_from_its_replacement() {
    let folder = Folder::with(&[("A.sol", "pragma solidity 0.8.7; contract A { function f() public {} }")]);
    assert_eq!(compiler(&folder, "A.sol"), "0.8.7");
}

#[test]
fn a_projects_settings_are_honoured() {
    let source =
        "pragma solidity >=0.7.0; contract A { uint t; function f(uint a) public { t = a * 3 + 1; } }";
    let build = |name, config: &str| {
        let project = Folder::with(&[("contracts/A.sol", source), (name, config)]).load("");
        let contract = project.choose(None).unwrap();
        assert_eq!(contract.compiler.as_ref().unwrap().to_string(), "0.8.19");
        (contract.evm_version.clone().unwrap(), contract.runtime.as_ref().unwrap().bytes.clone())
    };
    let foundry = |settings: &str| {
        build("foundry.toml", &format!("[profile.default]\nsolc_version = '0.8.19'\n{settings}"))
    };
    let (default, plain) = (foundry(""), foundry("optimizer = false\nevm_version = 'london'"));
    assert_eq!(default, foundry("optimizer = true\noptimizer_runs = 200\nevm_version = 'cancun'"));
    assert_eq!((&*default.0, &*plain.0), ("paris", "london"));
    assert!(plain.1.len() > default.1.len());
    assert_ne!(foundry("via-ir = true").1, default.1);
    let hardhat = r#"module.exports = { gasReporter: { enabled: true }, solidity: { version: "0.8.19",
        settings: { optimizer: { runs: 200, enabled: false }, evmVersion: "london" } } };"#;
    assert_eq!(build("hardhat.config.js", hardhat), plain);
}

#[test]
fn a_compiler_that_the_project_names_needs_trust() {
    let solc = solc_executable(&"0.7.6".parse().unwrap(), &pinned("0.7.6")).unwrap();
    let config = format!("[profile.default]\nsolc = '{}'", solc.display());
    let folder =
        Folder::with(&[("foundry.toml", &config), ("src/A.sol", "contract A { function f() public {} }")]);
    folder.refuses("", "--trust-project");
    for options in [
        Options { trust_project: true, ..Options::default() },
        Options { solc: Some(solc), ..Options::default() },
    ] {
        let project = folder.load_with("", options).unwrap();
        assert_eq!(project.choose(None).unwrap().compiler, "0.7.6".parse().ok());
    }
}

#[test]
fn a_stack_that_is_too_deep_is_compiled_via_ir() {
    let names: Vec<_> = (0..18).map(|index| format!("a{index}")).collect();
    let source = modern(&format!(
        "contract Deep {{ uint t; function f(uint {}) external {{ t = a0; }} }}",
        names.join(", uint ")
    ));
    let folder = Folder::with(&[("Deep.sol", &source)]);
    assert!(folder.load("Deep.sol").warnings[0].contains("via IR"));
    folder.write("foundry.toml", "[profile.default]\nvia_ir = false");
    folder.refuses("Deep.sol", "Stack too deep");
}

#[test]
fn a_folder_may_need_several_compilers() {
    let folder = Folder::with(&[
        ("src/New.sol", &modern("contract Same { function f() public {} }")),
        ("src/old/Old.sol", "pragma solidity 0.4.26; contract Same { function g() public {} }"),
        ("src/New.t.sol", "not even Solidity"),
        ("test/Other.sol", "not even Solidity"),
    ]);
    folder.refuses("", "--contract: src/New.sol:Same, src/old/Old.sol:Same");
    assert_eq!(folder.load("").choose(Some("Old.sol:Same")).unwrap().compiler, "0.4.26".parse().ok());
}

#[test]
fn the_obvious_contract_is_chosen() {
    let source = modern(
        "interface Face { function f() external; } library Tools {} abstract contract Part { function f() public {} }
        contract Base is Part {} contract Child { function g() public {} }
        contract Top is Base { function make() public { new Child(); } }",
    );
    let harness =
        format!("{source} contract Harness is Base {{ function echidna_ok() public returns (bool) {{}} }}");
    let two = format!("{source} contract Other {{ function h() public {{}} }}");
    let folder = Folder::with(&[
        ("any.sol", &source),
        ("child.sol", &source),
        ("Top.sol", &harness),
        ("two.sol", &two),
    ]);
    for (file, name) in [("any.sol", "Top"), ("child.sol", "Child"), ("Top.sol", "Harness")] {
        assert_eq!(folder.load(file).choose(None).unwrap().name, name);
    }
    folder.refuses("two.sol", "choose one with --contract: Base, Child, Other, Top");
    let project = folder.load("any.sol");
    let kinds: Vec<_> = project.contracts.iter().map(|contract| contract.kind).collect();
    assert_eq!(
        kinds,
        [Kind::Concrete, Kind::Concrete, Kind::Interface, Kind::Abstract, Kind::Library, Kind::Concrete]
    );
    assert!(project.choose(Some("Part")).unwrap_err().to_string().contains("Part is abstract"));
    assert!(project.choose(Some("top")).unwrap_err().to_string().contains("no contract named top"));
}

#[test]
fn libraries_come_in_dependency_order_and_link() {
    let source = "library Low { enum E { A } function f(E) public returns (uint) { return 1; } }
        library High { function f() public returns (uint) { return Low.f(Low.E.A); } }
        contract User { function f() public { High.f(); } }";
    let name = "a file whose name is longer than any placeholder.sol";
    for version in ["0.4.11", "0.4.26", "0.8.19"] {
        let project = Folder::with(&[(name, source)]).load_with(name, pinned(version)).unwrap();
        let user = project.choose(None).unwrap();
        let order: Vec<_> =
            project.libraries(user).unwrap().iter().map(|library| library.name.clone()).collect();
        assert_eq!(order, ["Low", "High"], "{version}");
        let address = Address::repeat_byte(0xab);
        let linked = user
            .runtime
            .as_ref()
            .unwrap()
            .link(|library| library.ends_with(":High").then_some(address))
            .unwrap();
        assert!(linked.windows(20).any(|window| window == address));
        assert_eq!(project.identify(&linked).unwrap().name, "User");
        assert!(project.identify(&linked[1..]).is_none());
    }
}

#[test]
fn errors_name_their_cause() {
    let folder = Folder::with(&[
        ("Syntax.sol", &modern("contract A { function f( }")),
        ("Import.sol", &modern("import './Gone.sol';")),
        ("Clash.sol", "pragma solidity ^0.7.0; import './Syntax.sol';"),
        ("Ancient.sol", "pragma solidity 0.4.4;"),
        ("Face.sol", &modern("interface Face {}")),
        ("Nested.sol", &"(".repeat(5_000)),
        ("Huge.sol", &" ".repeat(17 << 20)),
        ("broken/foundry.toml", "[profile.default]\noptimizer = 'yes'"),
        ("empty/readme.txt", ""),
    ]);
    folder.refuses("Syntax.sol", "syntax error");
    folder.refuses("Import.sol", "Import.sol:2: cannot find the import \"./Gone.sol\"");
    folder.refuses("Clash.sol", "^0.7.0 in Clash.sol, 0.8.19 in Syntax.sol");
    folder.refuses("Ancient.sol", "no solc from 0.4.11 on");
    folder.refuses("Face.sol", "nothing to call");
    folder.refuses("Nested.sol", "nest deeper than the limit");
    folder.refuses("Huge.sol", "larger than the limit of 16 MB");
    folder.refuses("Absent.sol", "cannot access");
    folder.refuses("broken", "expected a boolean");
    folder.refuses("empty", "no Solidity file and no artifact");
}
