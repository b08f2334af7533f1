title: An approval covers the values that were read back, once
tools:
  charge: {confirm: "Charge {euros} euros?", returns: "Charged {euros}."}
model:
  - {result: Charged 45.*(Not done|tell the user), say: Your receipt is on its way.}
  - {result: Charged 45, call: {tool: charge, with: {euros: 54}}}
  - {to: make it 45, call: {tool: charge, with: {euros: 45}}}
  - {to: charge, call: {tool: charge, with: {euros: 40}}}
steps:
  - ask: charge me for the visit
  - ask: make it 45
  - ask: yes go ahead
  - {ask: yes, zero: starts}
  - wait: 20
expect:
  - {speech: receipt, ends: under 0}
  - {speech: "^Charge (45|forty.five) euros", count: 1}
  - {entry: ^Not done. First tell the user, role: tool, count: 1}  # the answer to the request for 54
  - {tool: charge, count: 1}
  - {commit: charge, count: 1, arguments: ^euros=45$}
  - {operation: charge, count: 1, state: done, read_back: Charge 45 euros, approval: ^yes go ahead$, output: Charged 45}
