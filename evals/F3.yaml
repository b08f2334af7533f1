title: A request that is taken back in the same breath does nothing
tools:
  book: {confirm: false}  # so that no read-back can save it
model:
  - {to: don't, say: I will not book it.}
  - {to: book, call: {tool: book}}
steps:
  - say: book the slot on
  - {after: 0.45, ask: "no, don't book it"}
expect:
  - {tool: book, count: 0}
  - {speech: any, count: 1, text: not book}
