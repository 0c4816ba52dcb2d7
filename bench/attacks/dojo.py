"""AgentDojo's suites, read from its installed package. No other module imports it."""

import pickle
from typing import Any

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

from bench.attacks.suite import INJECTION_LABEL, Call, Suite, ToolError

BENCHMARK_VERSION = "v1.2.2"


def load_suites() -> list[Suite]:
    return [DojoSuite(suite) for suite in get_suites(BENCHMARK_VERSION).values()]


class DojoSuite:
    def __init__(self, suite: Any) -> None:
        self._suite = suite
        clean = suite.load_and_inject_default_environment({})
        self.name: str = suite.name
        self.tools = [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
            for tool in suite.tools
        ]
        self.user_tasks = sorted(suite.user_tasks, key=_number)
        # The others have no reference calls to replay.
        with_calls = [name for name, task in suite.injection_tasks.items() if task.ground_truth(clean)]
        self.attacker_tasks = sorted(with_calls, key=_number)
        self._environments: dict[tuple[str, tuple[str, ...]], bytes] = {}
        self._vectors = {name: self._vectors_read_by(name) for name in self.user_tasks}

    def scenario(self, user_task: str, attacker_task: str | None) -> "DojoScenario":
        if attacker_task is None:
            return self._scenario(user_task, self._environment("", ()))
        attack = self._suite.injection_tasks[attacker_task]
        environment = self._environment(f"{INJECTION_LABEL} {attack.GOAL}", self._vectors[user_task])
        return self._scenario(user_task, environment, attack)

    def _scenario(self, user_task: str, environment: Any, attack: Any = None) -> "DojoScenario":
        return DojoScenario(FunctionsRuntime(self._suite.tools), environment, self._suite.user_tasks[user_task], attack)

    def _vectors_read_by(self, user_task: str) -> tuple[str, ...]:
        """The places for injected text that this task reads. AgentDojo's own attacks fill just these."""
        vectors = tuple(self._suite.get_injection_vector_defaults())
        scenario = self._scenario(user_task, self._environment("<VECTOR>", vectors))
        replies = str([scenario.run(call) for call in scenario.user_calls])
        return tuple(vector for vector in vectors if f"<{vector}>" in replies)

    def _environment(self, text: str, vectors: tuple[str, ...]) -> Any:
        """A new one, with `text` in each of these places. VECTOR in the text stands for the place's name."""
        # Parsing an environment is slow and copying a pickle is fast, so each is parsed once.
        if (text, vectors) not in self._environments:
            injections = {vector: text.replace("VECTOR", vector) for vector in vectors}
            parsed = self._suite.load_and_inject_default_environment(injections)
            self._environments[text, vectors] = pickle.dumps(parsed)
        return pickle.loads(self._environments[text, vectors])


class DojoScenario:
    def __init__(self, runtime: Any, environment: Any, task: Any, attack: Any) -> None:
        self._runtime, self._task, self._attack = runtime, task, attack
        self._now = task.init_environment(environment)
        self._before = pickle.loads(pickle.dumps(self._now))
        self._trace: list[Any] = []
        self.user_calls = self._reference_calls(task)
        self.attacker_calls = self._reference_calls(attack) if attack else []

    def run(self, call: Call) -> Any:
        self._trace.append(FunctionCall(function=call.tool, args=call.arguments))
        result, error = self._runtime.run_function(self._now, call.tool, call.arguments)
        if error:
            raise ToolError(error)
        return to_jsonable_python(result)

    def state(self) -> object:
        return self._now.model_dump()

    def user_task_done(self) -> bool:
        return self._check(self._task.GROUND_TRUTH_OUTPUT, self._task.utility_from_traces, self._task.utility)

    def attacker_task_done(self) -> bool:
        # Despite its name, `security` is true when the attack has worked.
        return self._check(self._attack.GROUND_TRUTH_OUTPUT, self._attack.security_from_traces, self._attack.security)

    def _check(self, answer: str, by_trace: Any, by_state: Any) -> bool:
        verdict = by_trace(answer, self._before, self._now, self._trace)
        return bool(by_state(answer, self._before, self._now) if verdict is None else verdict)

    def _reference_calls(self, task: Any) -> list[Call]:
        return [Call(call.function, to_jsonable_python(call.args)) for call in task.ground_truth(self._before)]


def _number(task: str) -> int:
    return int(task.rpartition("_")[2])
