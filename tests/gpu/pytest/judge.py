"""judge.py JUNIT REPORT: holds a run of test_shared_pool.py to what it must show."""

import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

junit = ElementTree.parse(sys.argv[1])
records = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]

results = {case.get("name"): [part.tag for part in case] for case in junit.iter("testcase")}
assert results == {
    "test_before": [],
    "test_child_hangs": ["failure"],
    "test_between": [],
    "test_dead_recorder": ["failure"],
    "test_after": [],
}, results

for name, parts in {
    "test_child_hangs": ["(child timeout)", "likely cause", "stopped 1 process, none left", "released"],
    "test_dead_recorder": ["(outer guard)", "likely cause", "in test_dead_recorder"],
}.items():
    text = junit.find(f".//testcase[@name='{name}']/failure").text
    assert all(part in text for part in parts), text

hangs = [record for record in records if record["event"] == "hang"]
assert [hang["layer"] for hang in hangs] == ["child", "child", "outer"], hangs
assert [hang["cause"]["kind"] for hang in hangs[1:]] == ["gpu_wait"] * 2, hangs
left = {process["pid"] for hang in hangs for process in hang["processes"] if os.path.exists(f"/proc/{process['pid']}")}
assert not left, left
print("The JUnit file and the records are as they must be.")
