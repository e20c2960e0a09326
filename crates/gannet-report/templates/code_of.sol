    function codeOf(address account) internal view returns (bytes memory code) {
        uint256 size;
        assembly { size := extcodesize(account) }
        code = new bytes(size);
        assembly { extcodecopy(account, add(code, 32), 0, size) }
    }
