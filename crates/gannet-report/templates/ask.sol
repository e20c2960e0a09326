    uint256 constant LONGEST_ANSWER = 4 * 1024 * 1024;

    /// Runs a cheatcode that returns bytes or a list, and says where that starts in memory. Old versions
    /// of solc cannot receive either.
    function ask(bytes memory request) internal returns (uint256 start) {
        start = askOrZero(request);
        check(start != 0, "a cheatcode failed: does this project hold the contract's source, and only once?");
    }

    function askOrZero(bytes memory request) internal returns (uint256 start) {
        address cheats = address(vm);
        uint256 room = LONGEST_ANSWER;
        assembly {
            let free := mload(0x40)
            start := mul(add(free, 32), call(gas(), cheats, 0, add(request, 32), mload(request), free, room))
            mstore(0x40, add(free, mul(room, gt(start, 0))))
        }
    }
