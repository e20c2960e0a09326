    /// Counts the lasting writes to any slot that store `value`, or that flip these bits at any byte of the
    /// slot. So it does not matter where the layout puts a variable.
    function writes(address account, uint256 value, uint256 flipped) internal returns (uint256 count) {
        uint256 accesses = ask(encode("stopAndReturnStateDiff()", ""));
        for (uint256 i = 0; i < word(accesses, 0); i++) {
            uint256 list = item(accesses, i) + accessAt(accesses, i).storageOffset;
            for (uint256 j = 0; j < word(list, 0); j++) {
                if (isWrite(list + 32 + j * 192, account, value, flipped)) count++;
            }
        }
    }

    /// `start` is a Vm.StorageAccess: account, slot, isWrite, previousValue, newValue, reverted.
    function isWrite(uint256 start, address account, uint256 value, uint256 flipped) internal returns (bool) {
        uint256 bits = word(start, 3) ^ word(start, 4);
        if (word(start, 0) != uint256(uint160(account)) || bits == 0 || word(start, 5) != 0) return false;
        while (bits % 256 == 0) bits /= 256;
        if (word(start, 4) != value && bits != flipped) return false;
        return uint256(vm.load(account, bytes32(word(start, 1)))) == word(start, 4);
    }
