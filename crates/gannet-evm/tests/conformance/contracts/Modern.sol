// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.19;

contract Child {
    uint256 public immutable seed;
    uint256 public total;

    constructor(uint256 seed_) payable {
        seed = seed_;
    }

    function add(uint256 amount) external returns (uint256) {
        assert(amount % 7 != 3);
        require(amount % 5 != 2, "refused");
        return total += amount ^ seed;
    }

    function destroy(address payable heir) external {
        selfdestruct(heir);
    }
}

/// One function for each family of code that solc generates.
contract Modern {
    struct Order {
        address owner;
        int24 tick;
        uint72 amount;
        bytes note;
    }

    error Refused(uint256 code, string reason);
    event Placed(address indexed owner, int24 indexed tick, bytes note);

    Order[] private orders;
    uint16[] private packed;
    mapping(address => mapping(uint8 => int128)) public positions;
    string public text;
    function(uint256, uint256) internal pure returns (uint256) private stored = least;
    Child private child = new Child(1);

    function unsignedMath(uint256 a, uint128 b, uint64 c, uint8 d) external pure returns (uint256, uint128, uint64) {
        return (a / (uint256(b) + 1) + uint256(c) * c + d ** (d % 3), b % (uint128(c) + 1), c >> d);
    }

    function signedMath(int256 a, int128 b, int24 c, uint8 d) external pure returns (int256, int128, int24, bool) {
        return (a / (b | 1) + int256(b) * c, b % (int128(c) | 1), c >> d, a < b);
    }

    function wrapping(uint256 a, int64 b, uint96 c, bytes7 d) external pure returns (uint256, int64, uint96, bytes1) {
        unchecked {
            return (a * a - c + a ** c, b * b - int64(uint64(a)), c * c + uint96(a), d[a % 7] ^ (d << (c % 64))[0]);
        }
    }

    function wideProduct(uint256 a, uint256 b, uint256 m) external pure returns (uint256 high, uint256 low, uint256) {
        assembly {
            let all := mulmod(a, b, not(0))
            low := mul(a, b)
            high := sub(sub(all, low), lt(all, low))
        }
        return (high, low, addmod(a, b, m));
    }

    function sort(int256[] memory items) external pure returns (int256[] memory) {
        quicksort(items, 0, items.length);
        return items;
    }

    function fibonacci(uint8 n) public pure returns (uint256) {
        n %= 11;
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    function triangle(uint16 n) public pure returns (uint256) {
        return n == 0 ? 0 : n + triangle(n % 600 - 1);
    }

    function fold(uint256[] calldata items, bool swap) external returns (uint256 result) {
        if (swap) stored = stored == least ? mix : least;
        result = type(uint256).max;
        for (uint256 i; i < items.length; ++i) result = stored(result, items[i]);
    }

    function encode(bytes[] calldata parts, uint32[2][] memory pairs) external pure returns (bytes32, bytes32, bytes memory all) {
        for (uint256 i; i < parts.length; ++i) all = bytes.concat(all, parts[i][parts[i].length / 2:]);
        pairs = abi.decode(abi.encode(pairs), (uint32[2][]));
        return (keccak256(abi.encode(pairs, parts)), sha256(all), all);
    }

    function place(Order calldata order) external {
        orders.push(order);
        packed.push(uint16(order.amount));
        positions[order.owner][uint8(order.amount) % 4] += order.tick;
        emit Placed(order.owner, order.tick, order.note);
    }

    function cancel(uint8 index) external returns (Order memory order, uint16[] memory) {
        if (orders.length == 0) revert Refused(index, text);
        order = orders[index % orders.length];
        orders[index % orders.length] = orders[orders.length - 1];
        orders.pop();
        if (index > 200) delete packed;
        return (order, packed);
    }

    function write(string calldata more) external {
        text = bytes(text).length > 90 ? more : string.concat(text, more);
    }

    function attempt(uint256 amount) external returns (uint256, bytes memory) {
        try child.add(amount) returns (uint256 total) {
            return (total, "");
        } catch Error(string memory reason) {
            return (1, bytes(reason));
        } catch Panic(uint256 code) {
            return (code, "panic");
        }
    }

    function replace(uint8 salt, address payable heir) external payable {
        child.destroy(heir);
        child = new Child{salt: bytes32(uint256(salt)), value: msg.value / 2}(salt);
    }

    function reenter(uint8 depth, address payable payee) external payable returns (bool sent, bytes memory data) {
        sent = payee.send(msg.value / 4);
        if (depth % 4 > 0) (, data) = address(this).delegatecall(abi.encodeCall(this.reenter, (depth - 1, payee)));
    }

    function quicksort(int256[] memory items, uint256 from, uint256 to) private pure {
        if (to - from < 2) return;
        uint256 split = from;
        for (uint256 i = from + 1; i < to; ++i) {
            if (items[i] >= items[from]) continue;
            ++split;
            (items[i], items[split]) = (items[split], items[i]);
        }
        (items[from], items[split]) = (items[split], items[from]);
        quicksort(items, from, split);
        quicksort(items, split + 1, to);
    }

    function least(uint256 a, uint256 b) private pure returns (uint256) {
        return a < b ? a : b;
    }

    function mix(uint256 a, uint256 b) private pure returns (uint256) {
        return (a << 13 | a >> 243) ^ b;
    }
}
