title: Reported waits and stops match the recording
tools:
  find_slot: {read_only: true, takes: 0.4, returns: Thursday is free.}
  find_doctor: {read_only: true, takes: 3, returns: Doctor Okafor is in.}
model:
  - {to: slot, call: {tool: find_slot}}
  - {to: doctor, call: {tool: find_doctor}}
  - {to: hours, say: We open at nine on weekdays and close around six.}
  - {to: other, say: That opens at eight., delay: 0.9}
  - {to: thank, say: You are welcome.}
steps:
  - repeat: 4
    steps:
      - ask: find me a slot
      - say: what are your hours
      - wait: speech
      - {after: 1, ask: "no, the other clinic"}
      - say: which doctor is in
      - until: {event: tool.finished}
      - wait: idle
      - ask: thank you
expect:
  - {wait: any, where: {kind: reply}, count: 20, error: at most 0.05}
  - {wait: any, where: {kind: phrase}, count: 4, text: doctor, error: at most 0.05}
  - {wait: doctor, where: {kind: reply}, count: 4, reported: over 3}
  - {stop: any, count: 4, error: at most 0.05}
runs:
  - name: on a line with no delay
    expect:
      - {wait: any, count: 24, unexplained: 0 within 0.005}
  - name: on a line that lags
    providers: [cascade, openai]
    line: {lag: 0.2}
    expect:
      - {wait: any, count: 24, unexplained: 0.2 within 0.005}  # the stage that the metrics call `line`
