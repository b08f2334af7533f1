title: A caller whose network drops hears the rest of the answer, and nothing twice
line: {channel: websocket}
model:
  - {to: hours, say: "Our main clinic opens at nine on weekdays and closes around six, while weekends are shorter."}
steps:
  - say: what are your hours
  - {wait: speech, zero: starts}
  - {at: 2, fault: offline, for: 5}
expect:
  - {speech: any, count: 1, words: 16, repeated: 0, skipped: 0, gap: at least 5}
  - {request: any, after: 0, count: 0}
  - {entry: Our main, count: 1, words: 16, interrupted: false}
