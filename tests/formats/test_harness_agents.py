"""Unlike agents of cube-harness are not pooled."""

import json
from collections import Counter

import recordings as make
from recordings import write


def experiment(root, name="ReactAgent-acme_m1", llm=(), **settings):
    agent = {"_type": "agents.ReactAgentConfig", "llm_config": {"model_name": "acme/m1", **dict(llm)}, **settings}
    for folder in (make.harness_episode(root, "a"), make.harness_episode(root, "b", status="QUEUED")):
        write(folder / "episode_config.json", {"agent_config": agent, "task_config": {}})
    write(f"{root}/episodes/a_ep0/episode.metadata.json", {"metadata": {"task_id": "a", "agent_name": name}})


def agents_in(found):
    return Counter(run["agent"] for run in found["runs"])


def test_a_name_or_a_setting_makes_another_agent(score):
    experiment("plain")
    experiment("reached-otherwise", llm={"timeout": 5, "api_key": "sk-1"})
    experiment("named", name="careful")
    experiment("warm", llm={"temperature": 0.5})
    experiment("short", max_actions=3)
    found = score(".")
    assert agents_in(found) == {
        "ReactAgent": 4,
        "ReactAgent careful": 2,
        "ReactAgent(max_actions=3)": 2,
        "ReactAgent(temperature=0.5)": 2,
    }


def test_long_and_nested_settings_are_told_apart_and_not_shown(score):
    experiment("one", system_prompt="Think. " * 20 + "Be brief.")
    experiment("two", system_prompt="Think. " * 20 + "Be bold.")
    experiment("three", memory={"_type": "Short", "key": "sk-1"})
    experiment("four", memory={"_type": "Long", "key": "sk-1"})
    found = score(".")
    assert list(agents_in(found).values()) == [2] * 4
    assert "sk-1" not in json.dumps(found)
