<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="mine.debug" tests="10" failures="0" errors="0" skipped="0">
    <properties>
      <property name="fingerprint" value="c9dc310f4d38" />
      <property name="run" value="/home/user/cube-tui/runs/20261225-130828.284141-mine.debug" />
    </properties>
    <testcase classname="mine.debug" name="ok-1" time="0.000578" />
    <testcase classname="mine.debug" name="bad" time="0.000493" />
    <testcase classname="mine.debug" name="ok-2" time="0.000447" />
    <testcase classname="mine.debug.compliance" name="test_debug_tasks_exist" />
    <testcase classname="mine.debug.compliance" name="test_debug_agent_exists" />
    <testcase classname="mine.debug.compliance" name="test_full_episode" />
    <testcase classname="mine.debug.compliance" name="test_reset_reproducibility" />
    <testcase classname="mine.debug.compliance" name="test_tools_list" />
    <testcase classname="mine.debug.compliance" name="test_close_idempotent" />
    <testcase classname="mine.debug.compliance" name="test_benchmark_metadata" />
  </testsuite>
</testsuites>
