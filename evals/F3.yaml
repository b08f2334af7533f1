title: A request that is taken back in the same breath does nothing
provider: {turn_detector: 0.6, silence: 0.2, model: 0.05, voice: 0.05}  # so the call is ready within the pause
model:
  - {to: don't, say: I will not book it.}
  - {to: book, call: {tool: book}}
steps:
  - say: book the slot on
  - {after: 0.45, ask: "no, don't book it"}
expect:
  - {request: slot on$}
  - {speech: not book, count: 1}
runs:
  - name: a write that needs approval
    tools: {book: {confirm: "Book it?"}}
    expect:
      - {tool: book, count: 0}
  - name: a write that needs none
    tools: {book: {confirm: false}}
    expect:
      - {tool: book, count: 0}
