    function called(address callee, bytes memory data) internal returns (bool) {
        uint256 accesses = ask(encode("stopAndReturnStateDiff()", ""));
        for (uint256 i = 0; i < word(accesses, 0); i++) {
            Access memory access = accessAt(accesses, i);
            if (access.account != callee || access.reverted || access.depth < 2) continue;
            if (keccak256(data) == keccak256(bytesAt(item(accesses, i), 10))) return true;
        }
        return false;
    }
