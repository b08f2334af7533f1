title: The conversation goes on during a slow lookup
agent: {idle_prompt_s: 5}
tools:
  find_slot: {read_only: true, takes: 9, returns: Thursday is free.}
model:
  - {to: hello, say: I am still looking.}
  - {to: slot, call: {tool: find_slot}}
steps:
  - say: find me a slot
  - {until: {tool: find_slot}, zero: starts}
  - {at: 4, say: "hello?"}
  - until: {event: tool.finished}
  - wait: idle
  - hang_up: true
expect:
  - {speech: One moment, pick: first, starts: at most 2}
  - {request: hello, before: 9, pick: last, context: no result yet}
  - {speech: ^I am still looking.$, count: 1, starts: 4.3 to 6}
  - {tool: find_slot, count: 1, outcome: done}
  - {speech: still there, count: 0}
  - {speech: ^Thursday is free.$, count: 1}
