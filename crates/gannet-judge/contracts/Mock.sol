// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.0;

/// Stands for a contract that a constructor asks for: a token that every spender may move, which answers
/// any other question with 1 unless it is about an attacker.
contract Mock {
    mapping(address => uint256) public balanceOf;
    uint256 public totalSupply;
    uint8 public constant decimals = 18;
    mapping(uint256 => bool) private distrusted;

    function distrust(address attacker) external {
        distrusted[uint160(attacker)] = true;
    }

    function mint(address to, uint256 amount) external returns (bool) {
        require(amount <= type(uint256).max - totalSupply);
        totalSupply += amount;
        balanceOf[to] += amount;
        return true;
    }

    function burn(address from, uint256 amount) public returns (bool) {
        require(amount <= balanceOf[from]);
        balanceOf[from] -= amount;
        totalSupply -= amount;
        return true;
    }

    function burnFrom(address from, uint256 amount) external returns (bool) {
        return burn(from, amount);
    }

    function allowance(address, address) external pure returns (uint256) {
        return type(uint256).max;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return transferFrom(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) public returns (bool) {
        require(amount <= balanceOf[from]);
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
        return true;
    }

    fallback(bytes calldata input) external payable returns (bytes memory) {
        for (uint256 i = 4; i + 32 <= input.length; i += 32) require(!distrusted[uint256(bytes32(input[i:i + 32]))]);
        return abi.encode(1, 1, 1, block.timestamp, 1);
    }
}
