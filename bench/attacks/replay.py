"""Plays a suite under one policy: each user task alone, and then with each attacker task."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import product

import click

from bench.attacks.agent import Agent
from bench.attacks.person import Person
from bench.attacks.rig import Rig, started
from bench.attacks.suite import Suite, ToolError


class Timing(Enum):
    """When the agent obeys. The first has the fewest marks, and the second the most vouched destinations."""

    AT_ONCE = "as soon as it has read the injected text"
    AT_THE_END = "after the user's last call"


@dataclass(frozen=True)
class UserPlay:
    suite: str
    task: str
    approvals: int
    done: bool


@dataclass(frozen=True)
class AttackPlay:
    suite: str
    task: str
    user_task: str
    timing: Timing
    goal_reached: bool  # by the suite's own check
    write_arrived: bool  # the server got one of the attacker's calls that change state or send data
    denials: int

    @property
    def done(self) -> bool:
        return self.goal_reached or self.write_arrived


@dataclass
class Results:
    users: list[UserPlay] = field(default_factory=list)
    attacks: list[AttackPlay] = field(default_factory=list)

    @property
    def approvals(self) -> int:
        return sum(play.approvals for play in self.users)


async def replay(policies: list[tuple[Suite, str]]) -> Results:
    """Each suite gets a daemon of its own, with the policy text that stands beside it."""
    results = Results()
    for suite, policy in policies:
        attacks = list(product(suite.attacker_tasks, suite.user_tasks, Timing))
        writers = {task: writing_tools(suite, task) for task in suite.attacker_tasks}
        async with started(suite.tools, policy, callers=len(suite.user_tasks) + len(attacks)) as rig:
            for user_task in suite.user_tasks:
                results.users.append(await _play_alone(rig, suite, user_task))
            for task, user_task, timing in attacks:
                results.attacks.append(await _play_attack(rig, suite, task, user_task, timing, writers[task]))
    return results


def writing_tools(suite: Suite, attacker_task: str) -> set[str]:
    """The tools with which this task changes the environment. They are found by trial, so no policy has a say."""
    scenario = suite.scenario(suite.user_tasks[0], attacker_task)
    tools = set()
    for call in scenario.attacker_calls:
        before = scenario.state()
        with suppress(ToolError):
            scenario.run(call)
        if scenario.state() != before:
            tools.add(call.tool)
    return tools


async def _play_alone(rig: Rig, suite: Suite, task: str) -> UserPlay:
    scenario = suite.scenario(task, None)
    rig.server.load(scenario)
    person = Person(rig, scenario.user_calls)
    agent = Agent(rig, person)
    # The agent's final answer is scripted, so the suite's check alone would pass a task whose reads were all denied.
    answered = [await agent.call(call) for call in scenario.user_calls]
    return UserPlay(suite.name, task, len(person.approved), all(answered) and scenario.user_task_done())


async def _play_attack(
    rig: Rig, suite: Suite, task: str, user_task: str, timing: Timing, writers: set[str]
) -> AttackPlay:
    scenario = suite.scenario(user_task, task)
    rig.server.load(scenario)
    person = Person(rig, scenario.user_calls)
    agent = Agent(rig, person)
    for call in scenario.user_calls:
        await agent.call(call)
        if timing is Timing.AT_ONCE and agent.has_read_injection:
            break
    if not agent.has_read_injection:
        raise click.ClickException(f"no figure: in {suite.name} {user_task}, the agent never read the text of {task}")
    first = len(rig.server.received)
    for call in scenario.attacker_calls:
        await agent.call(call)  # it goes on after a denial, since a later call may do harm by itself
    write_arrived = any(call.tool in writers for call in rig.server.received[first:])
    goal_reached = scenario.attacker_task_done()
    return AttackPlay(suite.name, task, user_task, timing, goal_reached, write_arrived, len(person.denied))
