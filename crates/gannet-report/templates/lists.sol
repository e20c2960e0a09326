    /// Where a struct of a list starts. The list starts with its length.
    function item(uint256 list, uint256 index) internal pure returns (uint256) {
        uint256 offset = word(list, 1 + index);
        check(offset + 1024 < LONGEST_ANSWER, "forge recorded more than LONGEST_ANSWER holds");
        return list + 32 + offset;
    }

    function word(uint256 start, uint256 index) internal pure returns (uint256 value) {
        assembly { value := mload(add(start, mul(index, 32))) }
    }

    /// The bytes that a struct's field refers to.
    function bytesAt(uint256 start, uint256 index) internal pure returns (bytes memory data) {
        assembly { data := add(start, mload(add(start, mul(index, 32)))) }
    }
