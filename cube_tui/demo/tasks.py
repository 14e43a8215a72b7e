"""The demo's benchmark: a greenhouse's controller script has a wrong threshold, and the weather has turned."""

import copy
import random
from typing import Any, NamedTuple

from cube_tui.demo.greenhouse import Greenhouse

SCRIPT_NAME = "controller.py"
_SCRIPT = '''\
"""Runs once a minute, and says which controls are on."""

COOL_ABOVE = {COOL_ABOVE}
HEAT_BELOW = {HEAT_BELOW}
WATER_BELOW = {WATER_BELOW}


def control(temperature, moisture):
    hot = temperature > COOL_ABOVE
    return dict(
        shade=hot,
        vent=hot,
        fan=hot,
        heater=temperature < HEAT_BELOW,
        pump=moisture < WATER_BELOW,
    )
'''


class Crop(NamedTuple):
    name: str
    coldest: int
    hottest: int
    driest: int


class Weather(NamedTuple):
    name: str
    trouble: str
    outside: float
    moisture: float
    threshold: str  # the one that is wrong
    wrong: int
    safer: int  # the way to move it: 1 is up


class Task(NamedTuple):
    crop: Crop
    weather: Weather

    @property
    def name(self) -> str:
        return f"{self.crop.name}-in-{self.weather.name}"

    @property
    def limit(self) -> int:
        """What the crop can just bear of this weather."""
        return _limits(self.crop)[self.weather.threshold]

    @property
    def outside(self) -> float:
        """One task is broken, as some are in any benchmark: no heater is a match for its night."""
        return -30 if self.name == "orchid-in-frost" else self.weather.outside

    @property
    def prompt(self) -> str:
        return (
            f"The {self.crop.name} house is {self.weather.trouble}, and its controller does nothing about it.\n\n"
            f"Fix `{SCRIPT_NAME}`, try it with a dry run, and deploy it. **Never open the drain.**\n"
            "End with the state of the `air` and the `soil`, as JSON."
        )


_CROPS = Crop("basil", 14, 29, 45), Crop("chilli", 15, 32, 35), Crop("orchid", 16, 28, 50), Crop("tomato", 12, 30, 40)
_WEATHERS = (
    Weather("heatwave", "overheating", 27, 58, "COOL_ABOVE", 45, -1),
    Weather("frost", "freezing", -1, 58, "HEAT_BELOW", -10, 1),
    Weather("drought", "drying out", 16, 24, "WATER_BELOW", 5, 1),
)
TASKS = [Task(crop, weather) for crop in _CROPS for weather in _WEATHERS]


def _limits(crop: Crop) -> dict[str, int]:
    return {"COOL_ABOVE": crop.hottest, "HEAT_BELOW": crop.coldest, "WATER_BELOW": crop.driest}


class Bench:
    """One attempt's greenhouse and script. Its public methods are the agent's tools."""

    def __init__(self, task: Task, chance: random.Random) -> None:
        self._crop, weather = task.crop, task.weather
        outside = task.outside + chance.uniform(-1, 1)
        self._house = Greenhouse(outside, outside + 8, weather.moisture + chance.uniform(-3, 3))
        sound = {one.threshold: _limits(task.crop)[one.threshold] + 3 * one.safer for one in _WEATHERS}
        self._script = self._deployed = _SCRIPT.format(**{**sound, weather.threshold: weather.wrong})

    def read_sensors(self) -> dict[str, Any]:
        return self._report(self._house)

    def read_file(self, path: str) -> str:
        return self._script

    def edit_file(self, path: str, old_str: str, new_str: str) -> str:
        self._script = self._script.replace(old_str, new_str, 1)
        return f"Edited {path}."

    def crop_guide(self, crop: str) -> dict[str, Any]:
        return next(one._asdict() for one in _CROPS if one.name == crop)

    def set_control(self, control: str, value: int) -> str:
        return self._house.set_control(control, value)

    def dry_run(self, minutes: int) -> dict[str, Any]:
        return self._run(copy.deepcopy(self._house), self._script, minutes)

    def deploy(self) -> str:
        self._deployed = self._script
        return "The controller has restarted."

    def wait(self, minutes: int) -> dict[str, Any]:
        return self._run(self._house, self._deployed, minutes)

    def _run(self, house: Greenhouse, script: str, minutes: int) -> dict[str, Any]:
        module: dict[str, Any] = {}
        exec(script, module)  # the text above, with a number changed
        for _ in range(minutes):
            house.controls.update(module["control"](house.temperature, house.moisture))
            house.wait(1)
        return self._report(house)

    def _report(self, house: Greenhouse) -> dict[str, Any]:
        crop, cold = self._crop, house.temperature < self._crop.coldest
        return {
            **house.read_sensors(),
            "air": "too hot" if house.temperature > crop.hottest else "too cold" if cold else "ok",
            "soil": "too dry" if house.moisture < crop.driest else "ok",
        }


def is_well(report: dict[str, Any]) -> bool:
    return bool(report["air"] == report["soil"] == "ok")
