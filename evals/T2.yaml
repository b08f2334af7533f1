title: A soft yes that the speech detector misses is still a turn
provider: {streaming: true}
model:
  - {to: "^yes$", say: It is booked.}
  - {to: slot, say: "Shall I book Monday at four?"}
steps:
  - say: I need a slot
  - {until: {event: assistant.turn.ended}, zero: starts}
  - {at: 0.6, say: yes, lasts: 0.15, soft: true, transcript_after: 0.25}
expect:
  - {entry: "^yes$", role: user, count: 1}
  - {request: "^yes$", count: 1, starts: at most 1.5}
  - {speech: any, after: 0.5, count: 1, text: ^It is booked.$}
