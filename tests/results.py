"""Small results files, for tests of what passes and what counts."""

import json
from pathlib import Path


def record(number, reward=1, **more):
    talk = [{"role": "user", "content": f"question {number}"}, {"role": "assistant", "content": "answer"}]
    return {"task_id": f"t{number}", "model": "m", "messages": talk, "reward": reward, **more}


def write_lines(path, records):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(one) + "\n" for one in records))
    return path


def write_rewards(path, rewards, **more):
    return write_lines(path, [record(number, reward, **more) for number, reward in enumerate(rewards)])


def statuses(document):
    return [episode["status"] for episode in document["runs"]]
