    /// The project's current code, from this folder or else from any.
    /// `cheatcode` is getCode(string) or getDeployedCode(string).
    function compiled(string memory cheatcode, string memory folder, string memory artifact)
        internal
        returns (bytes memory code)
    {
        uint256 start = askOrZero(encode(cheatcode, string(join(bytes(folder), bytes(artifact)))));
        if (start == 0) start = ask(encode(cheatcode, artifact));
        assembly {
            code := start
            mstore(0x40, add(add(code, 64), mul(div(mload(code), 32), 32))) // Frees the rest.
        }
    }
