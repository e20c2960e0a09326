    /// No cheatcode sets block.gaslimit, so this makes the contract read another field of the block.
    function replaceGasLimit(address account, bytes1 opcode) internal {
        bytes memory code = codeOf(account);
        for (uint256 pc = 0; pc + 1 < code.length; pc++) {
            uint8 found = uint8(code[pc]);
            if (found == 0xfe && uint8(code[pc + 1]) != 0x5b) break; // Data follows.
            if (found == 0x45) code[pc] = opcode;
            if (found >= 0x60 && found <= 0x7f) pc += found - 0x5f; // PUSH
        }
        vm.etch(account, code);
    }
