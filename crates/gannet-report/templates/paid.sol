    function paid(address payee, uint256 value) internal returns (bool) {
        uint256 accesses = ask(encode("stopAndReturnStateDiff()", ""));
        for (uint256 i = 0; i < word(accesses, 0); i++) {
            Access memory access = accessAt(accesses, i);
            bool isPayment = access.kind == 0 || access.kind == 2 || access.kind == 4; // Call, CallCode, Create
            if (!isPayment || access.reverted || access.depth < 2) continue;
            if (access.account == payee && access.value == value) return true;
        }
        return false;
    }
