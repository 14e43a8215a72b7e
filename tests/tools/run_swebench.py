"""Has SWE-bench grade scripted test logs and sum them up, with no container. Prints the figures that it announces."""

import contextlib
import io
import json
import re
from pathlib import Path

import scripted_model  # noqa: F401 (it shuts out the network)

MODEL = "lab/model-4"
PATCH = "diff --git a/anvil.py b/anvil.py\n--- a/anvil.py\n+++ b/anvil.py\n@@ -1 +1 @@\n-broken\n+fixed\n"
# By instance, its patch and what its tests printed. The evaluation of one ends in an error, and leaves no output.
INSTANCES = {
    "acme__anvil-1": (PATCH, "PASSED test_lift\nPASSED test_weigh"),
    "acme__anvil-2": (PATCH, "FAILED test_lift\nPASSED test_weigh"),
    "acme__anvil-3": (PATCH, "PASSED test_lift\nFAILED test_weigh"),
    "acme__anvil-4": (PATCH, "the tests did not start"),
    "acme__anvil-5": (PATCH, None),
    "acme__anvil-6": ("", None),
}


def grade(prediction, printed, run_id):
    from swebench.harness import constants
    from swebench.harness.run_evaluation import run_instance
    from swebench.types import TestSpec

    instance = prediction["instance_id"]
    folder = constants.RUN_EVALUATION_LOG_DIR / run_id / MODEL.replace("/", "__") / instance
    folder.mkdir(parents=True)
    (folder / "patch.diff").write_text(prediction["model_patch"])
    if printed is None:
        (folder / constants.LOG_INSTANCE).write_text(constants.APPLY_PATCH_FAIL)
        return
    output = f"{constants.START_TEST_OUTPUT}\n{printed}\n{constants.END_TEST_OUTPUT}\n"
    (folder / constants.LOG_TEST_OUTPUT).write_text(output)
    tests = {"FAIL_TO_PASS": ["test_lift"], "PASS_TO_PASS": ["test_weigh"]}
    spec = TestSpec(
        instance, "", [], "acme/anvil", "1", **tests, log_parser="parse_log_pytest", eval_type="pass_and_fail"
    )
    run_instance(spec, prediction, client=None, run_id=run_id, rewrite_reports=True)


def evaluate(name, data_set, report_dir="."):
    from swebench.harness.reporting import make_run_report

    predictions = {
        instance: {"instance_id": instance, "model_name_or_path": MODEL, "model_patch": patch}
        for instance, (patch, _) in INSTANCES.items()
    }
    Path(name).mkdir()
    with contextlib.chdir(name), contextlib.redirect_stdout(io.StringIO()) as announced:
        for instance, (patch, printed) in INSTANCES.items():
            if patch and instance in data_set:
                grade(predictions[instance], printed, "first")
        make_run_report(predictions, [{"instance_id": one} for one in data_set], "first", report_dir=report_dir)
    return {what: int(number) for what, number in re.findall(r"Instances (\w+): (\d+)", announced.getvalue())}


runs = {
    "whole": evaluate("whole", list(INSTANCES)),
    "chosen": evaluate("chosen", list(INSTANCES)[:2]),
    "short": evaluate("short", [*INSTANCES, "acme__anvil-7"]),
    "set-apart": evaluate("set-apart", list(INSTANCES), report_dir="reports"),
}
print(json.dumps(runs))
