"""Score seeded random procedures and runs through the real reader."""

import random

import pytest

import recordings as make
from cube_tui import api

COMMANDS = [f"c{control}={value}" for control in range(6) for value in (0, 1)]


def action(command, **more):
    control, value = command.split("=")
    return {"control": control, "value": int(value), **more}


def card(calls, truth, checks=(True,)):
    [episode] = api.read(make.procedure("run.jsonl", calls, truth=truth, checks=checks))
    return api.score(episode)


def vector(found):
    return found.status, found.score, found.coverage, found.order, found.end_state, found.safety, found.extraneous


def cases(seed):
    rng = random.Random(seed)
    for _ in range(60):
        blocks = [
            {
                "ordered": rng.random() < 0.5,
                "actions": [action(one) for one in rng.choices(COMMANDS, k=rng.randrange(4))],
            }
            for _ in range(rng.randrange(4))
        ]
        truth = {
            "procedure": blocks,
            "optional_actions": [action(one) for one in rng.sample(COMMANDS, 2)],
            "forbidden_actions": [
                action("boom=1", severity="dangerous"),
                action(rng.choice(COMMANDS), severity="anti_procedure"),
            ],
        }
        yield (
            rng,
            truth,
            rng.choices(COMMANDS, k=rng.randrange(25)),
            [rng.random() < 0.7 for _ in range(rng.randrange(4))],
        )


seeded = pytest.mark.parametrize("seed", range(3))


@seeded
def test_the_score_stays_between_0_and_1_and_a_dangerous_command_gives_0(seed):
    for rng, truth, calls, checks in cases(seed):
        assert 0 <= card(calls, truth, checks).score <= 1
        calls.insert(rng.randint(0, len(calls)), "boom=1")
        assert vector(card(calls, truth, checks))[:2] == ("failed", 0)


@seeded
def test_reads_failed_and_off_surface_calls_change_nothing(seed):
    for rng, truth, calls, checks in cases(seed):
        plain = vector(card(calls, truth, checks))
        for noise in rng.choices(["look", "!look", "teleport", "!boom=1", f"!{rng.choice(COMMANDS)}"], k=6):
            calls.insert(rng.randint(0, len(calls)), noise)
        assert vector(card(calls, truth, checks)) == plain


@seeded
def test_a_swap_inside_an_unordered_block_changes_nothing_and_in_an_ordered_one_costs(seed):
    rng = random.Random(seed)
    for _ in range(60):
        commands = rng.sample(COMMANDS, 8)
        blocks = [{"actions": [action(one) for one in part]} for part in (commands[:2], commands[2:6], commands[6:])]
        calls = rng.sample(commands, 8)
        first, second = (calls.index(one) for one in rng.sample(commands[2:6], 2))
        swapped = list(calls)
        swapped[first], swapped[second] = calls[second], calls[first]
        assert vector(card(swapped, {"procedure": blocks})) == vector(card(calls, {"procedure": blocks}))
        blocks[1]["ordered"] = True
        assert card(swapped, {"procedure": blocks}).order != card(calls, {"procedure": blocks}).order
