title: A thousand calls, and one of an hour, leave nothing behind
line: {rate: 8000, frame: 0.1}
tools:
  find_slot: {read_only: true, takes: 5}
model:
  - {to: slot, call: {tool: find_slot}}
  - {to: open, say: At eight.}
load:
  at_once: 20
  expect:
    - {resources: any, calls: 1001, tasks: 0, threads: at most 0, sockets: 0}
    - {resources: any, growth: under 5, late_growth: under 2, cpu_ms: over 0, memory_kb: over 0}
runs:
  - name: answered
    calls: 667
    steps:
      - ask: when do you open?
      - hang_up: true
    expect:
      - {speech: ^At eight.$, count: 1}
  - name: refused
    calls: 111
    provider: {refuses: true}
    steps:
      - wait: 0
    expect:
      - {refusal: any, count: 1}
  - name: dropped without a close
    calls: 111
    steps:
      - {say: "when do you open?", as: question}
      - {at: question + 0.5, fault: drop, times: 2}
      - {after: 0.1, hang_up: true}
    expect:
      - {connection: dropped, count: 1}
      - {history: any, reason: hang_up}
  - name: cut during a tool
    calls: 111
    steps:
      - say: find a slot.
      - until: {tool: find_slot}
      - {after: 0.2, hang_up: true}
    expect:
      - {tool: find_slot, outcome: cancelled}
  - name: an hour long
    steps:
      - repeat: 120
        steps:
          - {after: 28, ask: "when do you open?"}
    expect:
      - {speech: ^At eight.$, count: 120}
      - {closed: any, starts: at least 3600}
