// SPDX-License-Identifier: UNLICENSED
pragma solidity >={{oldest_compiler}};
{{import}}
{{heading}}
//
// This test fails while the bug is there and passes once it is fixed. Copy it into the test folder
// of the Foundry project that holds the contract, and run: forge test --match-contract {{name}} -vvvv

/// Each call is a transaction of its own, under the rules that Gannet found this with.
/// forge-config: default.isolate = true
/// forge-config: default.evm_version = "{{evm_version}}"
contract {{name}} {
{{accounts}}

    function setUp() public {
{{set_up}}
    }

    function {{test_name}}() public {
{{steps}}
    }

    // What follows needs no forge-std, and avoids whatever differs between versions of solc.

    Cheats constant vm = Cheats(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
    uint256 constant GAS = {{gas}};

    /// A transaction. It may revert, as it often does after the fix.
    function send(address from, address to, uint256 value, bytes memory data)
        internal
        returns (Result memory result)
    {
        uint256 limit = GAS;
        bool isContract = {{is_attacker_contract}};
        vm.prank(from, isContract ? {{attacker_origin}} : from);
        assembly {
            let start := gas()
            mstore(result, call(limit, to, value, add(data, 32), mload(data), add(result, 64), 64))
            mstore(add(result, 32), sub(start, gas()))
        }
    }

    struct Result {
        bool success;
        uint256 gasUsed;
        uint256 firstWord;
        uint256 secondWord;
    }

    /// Fails the test with this message unless all is well.
    function check(bool isWell, string memory message) internal pure {
        if (isWell) return;
        bytes memory reason = encode("Error(string)", message);
        assembly { revert(add(reason, 32), mload(reason)) }
    }

    function install(address account, string memory name, bytes memory code) internal {
        vm.label(account, name);
        vm.etch(account, code);
    }
{{helpers}}
    function encode(string memory signature, string memory text) internal pure returns (bytes memory) {
        bytes32 hash = keccak256(bytes(signature));
        bytes memory head = new bytes(68);
        assembly {
            mstore(add(head, 32), hash)
            mstore(add(head, 36), 32)
            mstore(add(head, 68), mload(text))
        }
        return join(join(head, bytes(text)), new bytes(31 - ((bytes(text).length + 31) % 32)));
    }

    function join(bytes memory head, bytes memory tail) internal pure returns (bytes memory both) {
        both = new bytes(head.length + tail.length + 32);
        uint256 i;
        for (i = 32; i < head.length + 32; i += 32) {
            assembly { mstore(add(both, i), mload(add(head, i))) }
        }
        for (i = 32; i < tail.length + 32; i += 32) {
            assembly { mstore(add(add(both, mload(head)), i), mload(add(tail, i))) }
        }
        assembly { mstore(both, add(mload(head), mload(tail))) }
    }
{{code}}
}

/// The cheatcodes used above. It is no interface, since those are spelled differently before solc 0.5.
contract Cheats {
    function chainId(uint256) public {}
    function coinbase(address) public {}
    function deal(address, uint256) public {}
    function difficulty(uint256) public {}
    function etch(address, bytes memory) public {}
    function label(address, string memory) public {}
    function load(address, bytes32) public returns (bytes32) {}
    function prank(address, address) public {}
    function prevrandao(uint256) public {}
    function recordLogs() public {}
    function roll(uint256) public {}
    function setNonceUnsafe(address, uint64) public {}
    function startStateDiffRecording() public {}
    function warp(uint256) public {}
}

/// The functions of `Script` used above.
contract AttackScript {
    function answer(bytes4, bool, bytes memory) public {}
    function clear() public {}
    function enlist(address) public {}
    function hijacked() public returns (address) {}
    function reenter(uint8, address, address, uint256, bytes memory) public {}
    function reply(uint8, bool, bytes memory) public {}
}

// The source of ATTACKER_CODE and SCRIPT_CODE. They are installed as bytecode so that they use the
// same gas under any project's compiler and settings.
//
{{attacker_source}}
