    /// The head of forge's Vm.AccountAccess.
    struct Access {
        uint256 forkId;
        uint256 chainId;
        uint256 kind;
        address account;
        address accessor;
        bool initialized;
        uint256 oldBalance;
        uint256 newBalance;
        uint256 codeOffset;
        uint256 value;
        uint256 dataOffset;
        bool reverted;
        uint256 storageOffset;
        uint256 depth;
    }

    function accessAt(uint256 list, uint256 index) internal pure returns (Access memory access) {
        uint256 start = item(list, index);
        assembly { access := start }
    }
