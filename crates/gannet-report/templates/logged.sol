    /// Whether this event was logged, even in a call that reverted. Empty `data` stands for any.
    function logged(address emitter, bytes32 topic, bytes memory data) internal returns (bool) {
        uint256 logs = ask(encode("getRecordedLogs()", ""));
        for (uint256 i = 0; i < word(logs, 0); i++) {
            uint256 entry = item(logs, i); // Vm.Log: topics, data, emitter
            uint256 topics = entry + word(entry, 0);
            if (word(entry, 2) != uint160(emitter) || word(topics, 0) == 0) continue;
            if (word(topics, 1) != uint256(topic)) continue;
            if (data.length == 0 || keccak256(data) == keccak256(bytesAt(entry, 1))) return true;
        }
        return false;
    }
