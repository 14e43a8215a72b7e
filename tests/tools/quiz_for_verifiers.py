"""A set of tasks and a harness, which verifiers loads by this module's name."""

import asyncio
from collections import Counter

import httpx
import verifiers.v1 as vf
from verifiers.v1.runtimes import ProgramResult

__all__ = ["QuizHarness", "QuizTaskset"]

# Each prompt says how its rollouts go. Two tasks share a name.
TASKS = [("sum", "right"), ("sum", "wrong"), ("slow", "slow judge"), ("crash", "every other")]
begun = Counter()


class QuizTask(vf.Task[vf.TaskData]):
    @vf.reward(weight=0.75)
    async def correct(self, trace: vf.Trace) -> float:
        if self.data.prompt == "slow judge":
            await asyncio.Event().wait()
        return float(trace.last_reply == "42")

    @vf.reward(weight=0.25)
    async def brief(self, trace: vf.Trace) -> float:
        return float(0 < len(trace.last_reply) < 5)


class QuizTaskset(vf.Taskset[QuizTask, vf.TasksetConfig]):
    def load(self):
        return [QuizTask(vf.TaskData(name=name, prompt=prompt), self.config.task) for name, prompt in TASKS]


class QuizHarness(vf.Harness[vf.HarnessConfig]):
    """Asks the model once. The harnesses that come with verifiers install packages when they start."""

    NEEDS_CONTAINER = EXECUTES_CODE = False

    async def launch(self, ctx, trace, runtime, endpoint, secret, mcp_urls, data, **others):
        begun[data.prompt] += 1
        if data.prompt == "every other" and begun[data.prompt] % 2:
            return ProgramResult(1, "", "the harness fell over")
        request = {"model": ctx.model, "messages": [{"role": "user", "content": data.prompt}]}
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=None) as client:
            headers = {"Authorization": f"Bearer {secret}"}
            (await client.post(f"{endpoint}/chat/completions", json=request, headers=headers)).raise_for_status()
        return ProgramResult(0, "", "")
