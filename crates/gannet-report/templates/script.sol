    /// What the attacker that is called back next returns or reverts with. Depth 1 is within the
    /// transaction, depth 2 within a call made at depth 1.
    function reply(uint8 depth, bool success, bytes memory data) internal {
        AttackScript(SCRIPT).reply(depth, success, data);
    }

    /// A call made within the last reply of this depth, before it returns.
    function reenter(uint8 depth, address from, address to, uint256 value, bytes memory data) internal {
        AttackScript(SCRIPT).reenter(depth, from, to, value, data);
    }

    /// How attackers answer this function when no reply is due. Selector zero means plain ether.
    function answer(bytes4 selector, bool success, bytes memory data) internal {
        AttackScript(SCRIPT).answer(selector, success, data);
    }
