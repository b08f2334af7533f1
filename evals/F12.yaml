title: A long call keeps what was said at its start, in a context that stays small
providers: cascade
line: {rate: 8000, frame: 0.1}
model:
  - {seen: keep the notes of a call, say: "Summary: the caller asks about opening times.\nFact: name = Ingrid"}
  - {say: At eight.}
steps:
  - ask: my name is Ingrid.
  - repeat: 60
    steps:
      - ask: when do you open?
expect:
  - {request: any, pick: first, where: {instructions: keep the notes}, context: my name is Ingrid}
  - {request: any, pick: last, where: {instructions: {not: keep the notes}}, instructions: Ingrid, items: at most 50}
  - {speech: ^At eight.$, count: 61}
