    function attackersWealth() internal view returns (uint256 total) {
{{sum}}
    }
