    /// Before solc 0.8 there are no panic codes: a failed check uses up all gas, and counts as code 1.
    function panicked(Result memory result, uint256 code) internal pure returns (bool) {
        if (result.success) return false;
        if (result.firstWord / 2**224 == 0x4e487b71) return result.secondWord / 2**224 == code;
        return code == 1 && result.gasUsed > (GAS / 4) * 3;
    }
