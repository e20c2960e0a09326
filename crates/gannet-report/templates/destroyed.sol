    /// Asks forge, since from Cancun on a contract keeps its code when it self-destructs.
    function destroyed(address victim, address beneficiary) internal returns (bool) {
        uint256 accesses = ask(encode("stopAndReturnStateDiff()", ""));
        for (uint256 i = 0; i < word(accesses, 0); i++) {
            Access memory access = accessAt(accesses, i);
            if (access.kind != 5 || access.reverted) continue; // SelfDestruct
            if (access.accessor == victim && access.account == beneficiary) return true;
        }
        return false;
    }
