// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.4.24;

contract Vault {
    address private owner;

    constructor(address owner_) public payable {
        owner = owner_;
    }

    function close(address heir) external {
        require(msg.sender == owner);
        selfdestruct(heir);
    }
}

/// Unchecked arithmetic, shifts by `EXP`, packing by `DIV`, and checks that end in 0xfe.
contract Old {
    struct Entry {
        uint8 kind;
        int40 change;
        bytes3 tag;
        address owner;
    }

    event Paid(address indexed to, uint256 amount, string memo);

    mapping(address => uint256) public credit;
    Entry[] public entries;
    bytes public blob;
    uint8[5] private counters;
    Vault private vault = new Vault(this);

    function() external payable {
        credit[msg.sender] += msg.value;
    }

    function arithmetic(uint256 a, uint8 b, int16 c, int256 d) external pure returns (uint256, uint8, int16, int256) {
        return (a * a + (a >> b) - (a << b), b * b + b ** 3, c * c - (c >> 2), d / c + d % 7);
    }

    function record(uint8 kind, int40 change, bytes3 tag) external returns (uint8[5]) {
        entries.push(Entry(kind, change, tag, msg.sender));
        counters[kind % 6] += uint8(change);
        return counters;
    }

    function trim(uint8 keep) external returns (int256 sum) {
        for (uint256 i = 0; i < entries.length; i++) sum += entries[i].change;
        if (keep < entries.length) entries.length = keep;
        assert(sum != -1);
    }

    function append(bytes data, uint256[] numbers) public returns (bytes32, bytes20) {
        if (blob.length > 80) blob = data;
        else for (uint256 i = 0; i < data.length && i < 9; i++) blob.push(data[i]);
        return (keccak256(abi.encodePacked(blob, numbers)), ripemd160(data));
    }

    function divisor(uint256 a, uint256 b) public pure returns (uint256) {
        return b == 0 ? a : divisor(b, a % b);
    }

    function deposit() external payable {
        credit[msg.sender] += msg.value;
    }

    function pay(address to, uint64 amount, string memo) external {
        require(credit[msg.sender] >= amount, "no credit");
        if (to.call.value(amount)()) credit[msg.sender] -= amount;
        emit Paid(to, amount, memo);
    }

    function renew(address heir) external payable {
        vault.close(heir);
        vault = (new Vault).value(msg.value)(this);
    }
}
