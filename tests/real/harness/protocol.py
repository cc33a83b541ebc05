"""Holds JSON-RPC messages against a protocol's JSON Schema.

It is stricter than the schema in one way: a field that the schema does not name is a fault, since
the receiver would pass over it in silence.
"""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from .world import World

# Each line is in its file before it is passed on.
RECORDER = """\
#!/bin/sh
case "$*" in *"debug models") exec {command} "$@" ;; esac
record=$(mktemp -d {folder}/XXXXXX)
sed -u "w $record/sent" | {command} "$@" | sed -u "w $record/received"
"""


class Recording:
    """`program` runs the command, and keeps its stdio in a folder that it must be able to write."""

    def __init__(self, world: World, folder: str, *command: str | Path) -> None:
        self._folder = world.path(folder)
        self._folder.mkdir(parents=True)
        script = RECORDER.format(folder=self._folder, command=shlex.join(map(str, command)))
        self.program = str(world.write(f"~/bin/{self._folder.name}", script, 0o755))

    def runs(self) -> list[tuple[list[Any], list[Any]]]:
        """What each process was sent, and what was received from it."""

        def messages(file: Path) -> list[Any]:
            whole_lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
            return [json.loads(line) for line in whole_lines]

        return [
            (messages(run / "sent"), messages(run / "received")) for run in self._folder.iterdir()
        ]

    def methods_sent(self) -> set[str]:
        return {method for sent, _ in self.runs() for method in methods(sent)}


def methods(messages: list[Any]) -> set[str]:
    return {message["method"] for message in messages if "method" in message}


@dataclass(frozen=True)
class Protocol:
    """`params` and `results` map a method to its part of `root`."""

    root: Any
    params: dict[str, Any]
    results: dict[str, Any]

    def allowing_gaps(self) -> "Protocol":
        """For a fake, which sends only the fields that errand reads."""
        return Protocol(*map(_without_required, (self.root, self.params, self.results)))

    def faults(self, messages: list[Any], from_peer: list[Any]) -> list[str]:
        asked = {one["id"]: one["method"] for one in from_peer if {"id", "method"} <= one.keys()}
        found = []
        for message in messages:
            if "result" in message:
                method = asked[message["id"]]
                schema, value = self.results.get(method), message["result"]
            elif "method" in message:
                method = message["method"]
                schema, value = self.params.get(method), message.get("params", {})
            else:
                continue
            if schema is None:
                found.append(f"{method} is not a method")
                continue
            errors = self._validator(schema).iter_errors(value)
            found += [f"{method} {error.json_path}: {error.message[:300]}" for error in errors]
            found += [f"{method} has no {path}" for path in self._unnamed([schema], value, "")]
        return sorted(set(found))

    def _validator(self, schema: Any) -> Any:
        return Draft202012Validator(self.root).evolve(schema=schema)

    def _forms(self, schemas: list[Any], value: Any) -> Iterator[Any]:
        """With all that they refer to. Of alternatives, the first that fits the value."""
        for schema in schemas:
            schema = schema if isinstance(schema, dict) else {}
            yield schema
            choices = schema.get("anyOf", []) + schema.get("oneOf", [])
            choices = [one for one in choices if self._validator(one).is_valid(value)][:1]
            if "$ref" in schema:
                target = self.root
                for step in schema["$ref"].split("/")[1:]:
                    target = target[step]
                choices.append(target)
            yield from self._forms(choices + schema.get("allOf", []), value)

    def _unnamed(self, schemas: list[Any], value: Any, path: str) -> Iterator[str]:
        if not isinstance(value, list | dict):
            return
        forms = list(self._forms(schemas, value))
        if isinstance(value, list):
            for item in value:
                yield from self._unnamed([form.get("items") for form in forms], item, path)
            return
        others = [
            form["additionalProperties"] for form in forms if form.get("additionalProperties")
        ]
        is_closed = any("properties" in form for form in forms) and not others
        for name, field in value.items():
            if is_closed and not _fields(forms, name):
                yield path + name
            yield from self._unnamed(_fields(forms, name) or others, field, f"{path}{name}.")


def _fields(forms: list[Any], name: str) -> list[Any]:
    return [form["properties"][name] for form in forms if name in form.get("properties", {})]


def _without_required(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_required(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        # Without their required fields, several alternatives may fit.
        "anyOf" if key == "oneOf" else key: _without_required(value)
        for key, value in schema.items()
        if not (key == "required" and isinstance(value, list))
    }
