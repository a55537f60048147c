"""The published schema, and the records that the Criterion suites of this build have read."""

import json

import jsonschema
import pytest
import record_schema


def test_the_schema_is_one_and_refuses_what_is_wrong(here):
    jsonschema.Draft202012Validator.check_schema(record_schema.SCHEMA)
    here.guard("exec sleep 600", "--timeout=0.2", status=124)
    _, hang, _, summary = record_schema.check_file(here.folder / "r.jsonl")
    for wrong in (
        summary | {"outcome": "fine"},
        summary | {"rank": -1},
        summary | {"undocumented": 1},
        {key: value for key, value in summary.items() if key != "leaked"},
        hang | {"processes": [hang["processes"][0] | {"undocumented": 1}]},
    ):
        with pytest.raises(AssertionError):
            record_schema.check(wrong)
    jsonschema.validate(summary | {"undocumented": 1}, record_schema.SCHEMA)


def test_every_record_that_the_suites_have_read_fits_the_schema(here):
    files = list(here.build.glob("tests/records/*.jsonl"))
    if not files:
        pytest.skip("the Criterion suites have not run in this build")
    events = set()
    for line in {line for file in files for line in file.read_bytes().splitlines()}:
        record = json.loads(line)
        record_schema.check(record)
        events.add(record["event"])
    # The plugin's tests check their own.
    assert events >= record_schema.EVENTS - {"test"}
