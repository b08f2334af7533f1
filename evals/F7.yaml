title: A doubtful number is asked about, not guessed
providers: cascade  # no vendor says which words it doubts
tools:
  find_order: {read_only: true}
model:
  - {result: misheard, say: Please say the number again.}
  - {to: order, call: {tool: find_order, with: {number: 4417}}}
steps:
  - {ask: where is order 4417, unsure: ["4417"]}
expect:
  - {tool: any, count: 0}
  - {speech: number again, count: 1}
