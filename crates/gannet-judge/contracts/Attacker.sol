// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.0;

/// An account of the attackers. When it is called, the script tells it what to do.
contract Attacker {
    address constant SCRIPT = address(0x5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c);
    uint256 private refusing;

    function act(address target, uint256 value, bytes memory data) public returns (bool success) {
        require(msg.sender == SCRIPT);
        (success, ) = target.call{value: value}(data);
    }

    function refuseEther(uint256 refuse) public {
        require(msg.sender == SCRIPT);
        refusing = refuse;
    }

    fallback() external payable {
        // A stipend pays for one read of storage, not for asking the script.
        if (gasleft() < 20000) {
            require(refusing == 0);
            return;
        }
        (bool success, bytes memory data) = Script(SCRIPT).respond(msg.sig);
        assembly {
            switch success
            case 0 { revert(add(data, 32), mload(data)) }
            default { return(add(data, 32), mload(data)) }
        }
    }
}

/// What the attackers do when they are called during the next transaction.
contract Script {
    /// A reply, or (with a sender) a call made within the reply before it at the same depth.
    struct Line { uint8 depth; bool success; address sender; address target; uint256 value; bytes data; }
    struct Answer { bytes4 selector; bool success; bytes data; }

    /// The last contract that ran an attacker's code as its own.
    address public hijacked;
    uint32 private cursor;
    uint8 private openReplies;
    bool private refusing;
    Line[] private lines;
    Answer[] private answers;
    address[] private attackers;
    mapping(address => bool) private enlisted;

    function enlist(address attacker) public {
        attackers.push(attacker);
        enlisted[attacker] = true;
    }

    /// Answers the next callback. Depth 1 is within the transaction, 2 within a call of depth 1.
    function reply(uint8 depth, bool success, bytes memory data) public {
        lines.push(Line(depth, success, address(0), address(0), 0, data));
    }

    /// Makes a call before the last reply of this depth returns.
    function reenter(uint8 depth, address sender, address target, uint256 value, bytes memory data) public {
        lines.push(Line(depth, true, sender, target, value, data));
    }

    /// Answers the calls that no reply does, such as static ones. Selector zero means plain ether.
    /// Answers to one selector are given in turn, and the last is repeated.
    function answer(bytes4 selector, bool success, bytes memory data) public {
        answers.push(Answer(selector, success, data));
        if (selector == bytes4(0) && !success) refuseEther(true);
    }

    function clear() public {
        delete lines;
        delete answers;
        cursor = 0;
        if (refusing) refuseEther(false);
    }

    function respond(bytes4 selector) public returns (bool success, bytes memory data) {
        if (!enlisted[msg.sender]) {
            hijacked = msg.sender;
            return (true, data);
        }
        if (replyIsDue() && canWrite()) {
            Line storage line = lines[cursor];
            makeCalls(line.depth);
            return (line.success, line.data);
        }
        success = true;
        if (selector != bytes4(0)) data = abi.encode(true);
        for (uint256 i = 0; i < answers.length; i++) {
            if (answers[i].selector != selector) continue;
            (success, data) = (answers[i].success, answers[i].data);
            if (isFirstUse(i)) break;
        }
    }

    /// Fails in a static call.
    function write() public {
        assembly { log0(0, 0) }
    }

    function canWrite() private returns (bool success) {
        (success, ) = address(this).call{gas: 1000}(abi.encodeWithSignature("write()"));
    }

    function replyIsDue() private view returns (bool) {
        return cursor < lines.length && lines[cursor].sender == address(0) && lines[cursor].depth > openReplies;
    }

    function makeCalls(uint8 depth) private {
        openReplies = depth;
        uint32 next = cursor + 1;
        for (; next < lines.length && lines[next].depth >= depth; next++) {
            Line storage line = lines[next];
            if (line.depth > depth) continue;
            if (line.sender == address(0)) break;
            cursor = next + 1;
            if (enlisted[line.sender]) Attacker(payable(line.sender)).act(line.target, line.value, line.data);
        }
        cursor = next;
        openReplies = depth - 1;
    }

    /// A static call cannot count, but the first call to an address costs more gas than later ones.
    /// The first read of a slot would not do: forge reads it earlier while it records accesses.
    function isFirstUse(uint256 index) private view returns (bool) {
        uint256 gasBefore = gasleft();
        assembly { pop(staticcall(0, add(address(), add(index, 1)), 0, 0, 0, 0)) }
        return gasBefore - gasleft() > 2000;
    }

    function refuseEther(bool refuse) private {
        refusing = refuse;
        for (uint256 i = 0; i < attackers.length; i++) Attacker(payable(attackers[i])).refuseEther(refuse ? 1 : 0);
    }
}
