    uint256 constant LONGEST_ANSWER = 4 * 1024 * 1024;

    /// Runs a cheatcode that returns bytes or a list, and says where that starts in memory.
    /// Old versions of solc cannot receive either.
    function ask(bytes memory request) internal returns (uint256 start) {
        address cheats = address(vm);
        uint256 room = LONGEST_ANSWER;
        bool success;
        assembly {
            start := add(mload(0x40), 32)
            success := call(gas(), cheats, 0, add(request, 32), mload(request), mload(0x40), room)
            mstore(0x40, add(start, room))
        }
        check(success, "forge cannot answer: are the contract's sources in this project, under one name?");
    }
