    /// The project's current code. `cheatcode` is getCode(string) or getDeployedCode(string).
    function compiled(string memory cheatcode, string memory artifact) internal returns (bytes memory code) {
        uint256 start = ask(encode(cheatcode, artifact));
        assembly {
            code := start
            mstore(0x40, add(add(code, 64), mul(div(mload(code), 32), 32))) // Frees the rest.
        }
    }
