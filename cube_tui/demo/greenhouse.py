"""The greenhouse has a few controls, and just enough physics for an agent to get them wrong."""

from dataclasses import dataclass, field

CONTROLS = ("shade", "vent", "fan", "mister", "heater", "pump", "lights", "drain")


@dataclass
class Greenhouse:
    outside: float = 24.0
    temperature: float = 24.0
    moisture: float = 40.0
    controls: dict[str, float] = field(default_factory=lambda: dict.fromkeys(CONTROLS, 0.0))

    def read_sensors(self) -> dict[str, float]:
        return {"temperature": round(self.temperature, 1), "moisture": round(self.moisture, 1)}

    def set_control(self, control: str, value: float) -> str:
        if control not in self.controls:
            raise ValueError(f"there is no control named {control}")
        self.controls[control] = value
        return f"{control} set to {value:g}"

    def wait(self, minutes: int) -> dict[str, float]:
        on = self.controls
        cooling = 3 * on["shade"] + on["vent"] * (4 + 4 * on["fan"]) + 2 * on["mister"]
        settles_at = self.outside + 8 + 14 * on["heater"] - cooling
        self.temperature += (settles_at - self.temperature) * (1 - 0.85**minutes)
        self.moisture += minutes * (2.5 * on["pump"] + 0.5 * on["mister"] - 3 * on["drain"] - 0.1)
        return self.read_sensors()

    def calibrate(self, sensor: str, readings: list[float]) -> float:
        return self.read_sensors()[sensor] - sum(readings) / len(readings)
