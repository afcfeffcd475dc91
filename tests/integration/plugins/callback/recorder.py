"""Writes each task's result as a line of JSON, for the tests to read."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "recorder"

    def _record(self, result, status):
        data = result.result if hasattr(result, "result") else result._result
        with open(os.environ["TEST_RESULTS"], "a") as file:
            print(json.dumps({**data, "task": result.task_name, "status": status}, default=str), file=file)

    def v2_runner_on_ok(self, result):
        self._record(result, "ok")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._record(result, "failed")

    def v2_runner_on_skipped(self, result):
        self._record(result, "skipped")
