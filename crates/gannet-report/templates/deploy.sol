    /// The nonce decides the address.
    function deploy(address account, string memory name, uint64 nonce, bytes memory code, uint256 value) internal {
        address created;
        vm.label(account, name);
        vm.setNonceUnsafe(DEPLOYER, nonce);
        vm.prank(DEPLOYER, DEPLOYER);
        assembly { created := create(value, add(code, 32), mload(code)) }
        check(created == account, "the constructor reverted");
    }
