"""Writes jobs with Harbor's own models, plan and statistics, and prints its figures. No agent or environment starts."""

import asyncio
import json
import os
import random
import sys
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4


def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise RuntimeError(f"{event}: these tests use no network")


def trial_result(config, rng, exception, reward_names):
    from harbor.models.agent.context import AgentContext
    from harbor.models.trial.result import AgentInfo, ExceptionInfo, ModelInfo, StepResult, TrialResult
    from harbor.models.verifier.result import VerifierResult

    def spent():
        return AgentContext(n_input_tokens=rng.randrange(999), n_output_tokens=rng.randrange(99), cost_usd=rng.random())

    raised = exception and ExceptionInfo.from_exception(
        type(exception, (Exception,), {})("scripted"), override_error_policy=config.override_error_policy
    )
    verdict = VerifierResult(rewards={name: rng.choice([0, 0.5, 1]) for name in reward_names})
    provider, model = config.agent.model_name.split("/")
    result = TrialResult(
        task_name=config.task.path.name,
        trial_name=config.trial_name,
        trial_uri="file:///nowhere",
        task_id=config.task.get_task_id(),
        source=config.task.source,
        task_checksum="0",
        config=config,
        agent_info=AgentInfo(name=config.agent.name, version="1", model_info=ModelInfo(name=model, provider=provider)),
        verifier_result=verdict if not raised or raised.policy.should_grade else None,
        started_at=datetime.now(UTC),
        finished_at=datetime.now(UTC),
    )
    if rng.random() < 0.5:
        result.agent_result, result.exception_info = spent(), raised
    else:
        result.step_results = [
            StepResult(step_name="plan", agent_result=spent(), exception_info=raised),
            StepResult(step_name="build", agent_result=spent()),
        ]
    return result


def write_job(name, exceptions, agents=(("one", "p/m1"),), datasets=(None,), reward_names=("reward",), **settings):
    """Each agent meets each exception in one task of each dataset."""
    from harbor.job_plan import JobPlan
    from harbor.models.job.config import JobConfig
    from harbor.models.trial.config import AgentConfig, TaskConfig

    tasks = [TaskConfig(path=Path(f"t{n}"), source=source) for source in datasets for n in range(len(exceptions))]
    agents = [AgentConfig(name=agent, model_name=model) for agent, model in agents]
    config = JobConfig(job_name=name, jobs_dir=Path("."), agents=agents, tasks=tasks, **settings)
    trials = JobPlan.build_trial_configs(config, tasks, job_id=uuid4())
    plan = JobPlan(config, uuid4(), tasks, trials, asyncio.run(JobPlan.resolve_metrics(config, tasks)), {}, None)
    rng = random.Random(name)
    results = [trial_result(trial, rng, exceptions[int(trial.task.path.name[1:])], reward_names) for trial in trials]
    job = plan.aggregate(results)
    files = {"config.json": config, "result.json": job}
    for result in results:
        files |= {f"{result.trial_name}/config.json": result.config, f"{result.trial_name}/result.json": result}
    for path, model in files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_text(model.model_dump_json(indent=4, exclude={"trial_results"}))
    return {"stats": job.stats.model_dump(), "valid": {result.trial_name: result.reward_valid for result in results}}


def main():
    os.environ.update(HARBOR_TELEMETRY="0", LITELLM_LOCAL_MODEL_COST_MAP="True")
    sys.addaudithook(refuse_the_network)
    from harbor.models.trial.error_policy import ERROR_POLICIES

    every = [None, None, "SomethingNewError", *ERROR_POLICIES]
    some = [None, None, None, "AgentTimeoutError", "ApiRateLimitError", "CancelledError"]
    agents = [("one", "p/m1"), ("one", "p/m2"), ("two__b", "p/m1")]
    overrides = {"AgentTimeoutError": {"has_valid_reward": False}, "ApiRateLimitError": {"has_valid_reward": True}}
    jobs = {
        "policies": write_job("policies", every),
        "agents": write_job("agents", some, agents, n_attempts=3),
        "datasets": write_job("datasets", some, agents, datasets=("a", "b")),
        "overrides": write_job("overrides", some, override_error_policy=overrides),
        "rewards": write_job("rewards", some, reward_names=("style", "reward"), metrics=[{"type": "max"}, {}]),
        "named": write_job("named", some, reward_names=("accuracy",)),
    }
    print(json.dumps(jobs))


if __name__ == "__main__":
    main()
