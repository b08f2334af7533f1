title: A payment that cannot be recorded is not made, and the caller is told
tools:
  pay: {confirm: "Pay {euros} euros?"}
model:
  - {to: pay, call: {tool: pay, with: {euros: 40}}}
steps:
  - ask: pay forty euros
  - {fault: store_down, for: 60}
  - ask: yes
expect:
  - {tool: pay, count: 0}
  - {speech: has not been done, count: 1}
