    /// The failure is in an inner call and does not reach the sender. So this moves the contract's code
    /// aside and puts a proxy in its place, which leaves a mark in forge's record that no revert erases.
    function watch(address account) internal {
        vm.etch(address(0xa51de), codeOf(account));
        // calldatacopy(0, 0, calldatasize())
        // let start := gas()
        // let success := delegatecall(gas(), 0xa51de, 0, calldatasize(), 0, 0)
        // returndatacopy(0, 0, returndatasize())
        // if success { return(0, returndatasize()) }
        // let code := lt(gas(), div(start, 4)) // Before solc 0.8, a failed check uses up all gas.
        // if and(eq(returndatasize(), 36), eq(div(mload(0), exp(2, 224)), 0x4e487b71)) { code := mload(4) }
        // pop(balance(code)) // The mark.
        // revert(0, returndatasize())
        vm.etch(
            account,
            hex"3660006000375a60006000366000620a51de5af43d600060003e604657600490045a1060243d1460e060020a60005104634e487b71141615603f57506004515b31503d6000fd5b3d6000f3"
        );
        vm.startStateDiffRecording();
    }

    function panickedWithin(address account, uint256 code) internal returns (bool) {
        uint256 accesses = ask(encode("stopAndReturnStateDiff()", ""));
        for (uint256 i = 0; i < word(accesses, 0); i++) {
            Access memory access = accessAt(accesses, i);
            if (access.kind != 7 || access.accessor != account) continue; // Balance
            if (uint160(access.account) == code) return true;
        }
        return false;
    }
