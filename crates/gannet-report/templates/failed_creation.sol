    /// The failure is in a contract that the last step creates, where no proxy can watch. forge records
    /// only that it failed, so a fix has to keep the step from getting that far.
    function failedWithin(address account) internal returns (bool) {
        uint256 accesses = ask(encode("stopAndReturnStateDiff()", ""));
        for (uint256 i = 0; i < word(accesses, 0); i++) {
            Access memory access = accessAt(accesses, i);
            if (access.account == account && access.reverted) return true;
        }
        return false;
    }
