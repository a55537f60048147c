"""Holds records to docs/records.schema.json, and to having no field that it lacks."""

import json
from pathlib import Path

import jsonschema

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/records.schema.json").read_text())
EVENTS = {rule["if"]["properties"]["event"]["const"] for rule in SCHEMA["allOf"]}


def closed(schema):
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "required" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


def validator_for(event):
    definitions = closed(SCHEMA["$defs"])
    common = dict.fromkeys(SCHEMA["properties"], True)
    if event in EVENTS:
        definitions[event]["properties"] |= common
    return jsonschema.Draft202012Validator(SCHEMA | {"$defs": definitions})


VALIDATORS = {event: validator_for(event) for event in (*EVENTS, None)}


def check(record):
    error = next(VALIDATORS.get(record["event"], VALIDATORS[None]).iter_errors(record), None)
    assert not error, f"{record['event']} at {error.json_path}: {error.message[:500]}"


def check_file(path):
    """Returns its records."""
    records = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    for record in records:
        check(record)
    return records
