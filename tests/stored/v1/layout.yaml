version: 1
name: shop
files: "shop-*.json"
episodes: outcomes
task: case.name
model: $.setup.llm
messages: trace.turns
reward: marks.got
reward_max: marks.of
tokens: [trace.in, trace.out]
metadata: {topic: case.topic}
