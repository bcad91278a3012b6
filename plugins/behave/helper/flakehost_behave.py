"""A behave formatter that writes flakehost's side report. It runs on Python 3.7 and later."""

from __future__ import annotations

import json
from typing import Any

from behave.formatter.base import Formatter  # type: ignore[import-untyped]

OUTCOMES = {
    "passed": "passed",
    "failed": "failed",
    "error": "failed",
    "hook_error": "errored",
}


def message_of(scenario: Any) -> str:
    for step in scenario.all_steps:
        if step.status.name == "undefined":
            return "Undefined"
        if step.error_message:
            return str(step.error_message)
    return str(getattr(scenario, "error_message", None) or "")


class Report(Formatter):  # type: ignore[misc]
    def __init__(self, stream_opener: Any, config: Any) -> None:
        super().__init__(stream_opener, config)
        self.features: list[Any] = []

    def feature(self, feature: Any) -> None:
        self.features.append(feature)

    def close(self) -> None:
        tests = [
            {
                "id": f"{scenario.filename}::{scenario.name}",
                "attempts": [
                    {
                        "outcome": OUTCOMES.get(scenario.status.name, "skipped"),
                        "message": message_of(scenario),
                    }
                ],
            }
            for feature in self.features
            for scenario in feature.walk_scenarios()
            if scenario.should_run_with_name_select(self.config)
        ]
        self.open().write(
            json.dumps({"flakehost": "behave", "ending": "finished", "tests": tests})
        )
        self.close_stream()
