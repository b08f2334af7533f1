title: The line closes after the farewell, unless the caller speaks
agent: {can_end_call: true}
line: {rate: 8000, codec: mulaw, lag: 0.3}
model:
  - {to: wait, say: I am still here.}
  - to: that is all
    speed: 7  # so the request to hang up comes at about 0.6
    say: Thank you for calling the clinic today, and have a lovely afternoon. Goodbye.
    call: {tool: end_conversation}
steps:
  - say: that is all
  - {wait: speech, zero: starts}
runs:
  - name: heard to the end
    steps:
      - wait: end
    expect:
      - {speech: Thank you.*Goodbye, count: 1, words: 13, as: farewell}
      - {speech: any, count: 1}
      - {closed: any, starts: farewell.ends to farewell.ends + 1}
      - {history: any, reason: agent_ended}
  - name: wait
    steps:
      - {at: 2.0, ask: wait}
      - {wait: 10, as: later}
    expect:
      - {closed: any, before: later.ends, count: 0}
      - {speech: ^I am still here.$, count: 1}
