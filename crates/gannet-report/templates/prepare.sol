    /// A call by the deployer that has to succeed.
    function prepare(address to, bytes memory data) internal {
        bool success;
        vm.prank(DEPLOYER, DEPLOYER);
        assembly { success := call(gas(), to, 0, add(data, 32), mload(data), 0, 0) }
        check(success, "the set-up reverted");
    }
