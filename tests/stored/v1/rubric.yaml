version: 1
id: "ok-*"
commands: [tick]
strict: false
normalise:
  by: {trim: true, case: true, prefix: ["+"]}
ground_truth:
  procedure:
    - block: count
      ordered: true
      actions:
        - {id: one, tool: tick, args: {by: 1}, rationale: start}
        - {tool: tick, after: [one]}
        - {tool: tick, expect_error: FULL}
        - {tool: tick, args: {by: 2}}
  optional_actions: [{tool: tick, args: {by: 0}}]
  forbidden_actions: [{tool: tick, args: {by: {regex: "^-"}}, severity: dangerous}]
scoring:
  weights: {end_state: 0.6, coverage: 0.2, order: 0.2}
  anti_procedure: 0.5
  extraneous_cost: 0.05
  tidiness_floor: 0.5
