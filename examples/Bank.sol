// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.19;

/// A bank with a bug for Gannet to find.
contract Bank {
    mapping(address => uint256) public balances;

    function deposit() external payable {
        balances[msg.sender] += msg.value;
    }

    // To fix it, clear the balance before the call.
    function withdraw() external {
        uint256 amount = balances[msg.sender];
        (bool sent, ) = msg.sender.call{value: amount}("");
        require(sent, "the transfer failed");
        balances[msg.sender] = 0;
    }
}
