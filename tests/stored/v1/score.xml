<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="cube-tui score" tests="3" failures="0" errors="1" skipped="0">
    <properties>
      <property name="constants" value="{&quot;weights&quot;: {&quot;end_state&quot;: 0.4, &quot;coverage&quot;: 0.4, &quot;order&quot;: 0.2}, &quot;anti_procedure&quot;: 0.5, &quot;extraneous_cost&quot;: 0.05, &quot;tidiness_floor&quot;: 0.5}" />
      <property name="rubrics" value="[]" />
      <property name="scorer" value="null" />
      <property name="include_errors" value="false" />
    </properties>
    <testcase classname="ok-1" name="ok-1" time="0.000484">
      <properties>
        <property name="path" value="/home/user/run" />
        <property name="model" value="mine debug agent" />
        <property name="score" value="1.0" />
      </properties>
    </testcase>
    <testcase classname="bad" name="bad" time="0.001491">
      <properties>
        <property name="path" value="/home/user/run" />
        <property name="model" value="mine debug agent" />
      </properties>
      <error type="error" message="RuntimeError in step 2: it broke [/bold]" />
    </testcase>
    <testcase classname="ok-2" name="ok-2" time="0.002861">
      <properties>
        <property name="path" value="/home/user/run" />
        <property name="model" value="mine debug agent" />
        <property name="score" value="1.0" />
      </properties>
    </testcase>
  </testsuite>
</testsuites>
