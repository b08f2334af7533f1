title: The caller adds to a request just as the reply is ready
model:
  - {to: Monday.*after three, say: Monday at four is free.}
  - {to: Monday, say: Monday morning has several slots open., at: 0.7}
steps:
  - {say: I need a slot on Monday, zero: ends}
  - {at: 0.65, say: "after three, if you can", lasts: 1.15}
expect:
  - {sound: any, after: 0.9, before: 1.8, count: 0}
  - {speech: any, where: {of: morning, seconds: over 0.25}, count: 0}
  - {speech: any, after: 1.8, count: 1, text: ^Monday at four is free.$}
  - {request: any, pick: last, context: "Monday.*after three, if you can"}
  - {mismatch: any, count: 0}
runs:
  - name: usual end of turn
  - name: the early reply is still held
    providers: [cascade, openai]  # the others do not answer until they have ended the turn
    provider: {turn_detector: 0.8}
    expect:
      - {request: Monday$, before: 0.65}
  - name: the turn has already ended
    provider: {turn_detector: 0.3}
    expect:
      - {request: Monday$, before: 0.65}
