title: A call replays to the same decisions, and an edited one shows where it parts
tools:
  find_slot: {read_only: true, takes: 60, timeout: 2}
model:
  - {result: too long, say: The diary is not answering.}
  - {to: slot, call: {tool: find_slot}}
  - {to: hours, say: We open at nine on weekdays and close around six.}
  - {to: other, say: That opens at eight.}
steps:
  - {app: set_consent, text: [recording, true]}
  - ask: find me a slot
  - fault: drop
  - {after: 1, say: what are your hours}
  - {wait: speech, zero: starts}
expect:
  - {recording: any}
  - {event: provider.reconnected, count: 1}
  - {history: "took too long.*We open at nine.*the other clinic.*That opens at eight"}
  - {entry: We open, interrupted: true}
  - {tool: any, count: 1}  # so no replay has run one
runs:
  - name: the call
    replays: 100
    steps:
      - {at: 1.5, ask: "no, the other clinic"}
    expect:
      - {replay: any, count: 100, text: same, speed: over 100}
  - name: the same again
    compare_with: the call
    steps:
      - {at: 1.5, ask: "no, the other clinic"}
    expect:
      - {difference: any, count: 0}
  - name: the interruption moved 0.1 earlier
    compare_with: the call
    steps:
      - {at: 1.4, ask: "no, the other clinic"}
    expect:
      - {difference: any, count: 1, starts: 1.4 within 0.03}
