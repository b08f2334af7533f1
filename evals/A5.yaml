title: A charge whose reply is lost is settled, never guessed or doubled
tools:
  charge: {confirm: "Charge {euros} euros?", commits: 0.4, takes: 1, timeout: 3, returns: Receipt R9.}
model:
  - {result: Receipt R9, say: That is paid.}
  - {result: not known, say: A colleague will check on it.}
  - {result: Not done|Error, say: That failed.}
  - {result: no result yet, say: Still checking.}
  - {to: charge, call: {tool: charge, with: {euros: 40}}}
steps:
  - ask: charge me for the visit
  - say: yes
  - {until: {tool: charge}, zero: starts}
expect:
  - {commit: charge, count: 1}
  - {speech: failed, count: 0}
runs:
  - name: killed, settled by lookup
    tools: {charge: {lookup: 0.3}}
    steps:
      - {at: 0.5, fault: crash}
      - {at: 3, fault: restart}
    expect:
      - {lookup: charge, pick: first, as: known}
      - {speech: paid, count: 1, starts: over known}
      - {operation: charge, count: 1, state: done, settled_by: reconcile}
  - name: killed, settled by retry
    tools: {charge: {idempotent: true}}
    steps:
      - {at: 0.5, fault: crash}
      - {at: 3, fault: restart}
    expect:
      - {tool: charge, after: 3.1, where: {starts: over 3}, count: 1, outcome: done, as: retry}
      - {speech: paid, count: 1, starts: over retry.ends}
      - {operation: charge, count: 1, state: done, settled_by: retry}
  - name: no reply, settled by lookup
    tools: {charge: {reply_lost: true, lookup: 0.3}}
    expect:
      - {lookup: charge, pick: first, as: known}
      - {speech: paid, count: 1, starts: over known}
      - {operation: charge, count: 1, state: done}
  - name: no reply, settled by retry
    tools: {charge: {reply_lost: true, idempotent: true}}
    expect:
      - {tool: charge, pick: first, as: lost}
      - {tool: charge, pick: last, starts: over lost, key: same as lost.key, as: retry}
      - {speech: paid, count: 1, starts: over retry.ends}
      - {operation: charge, count: 1, state: done, settled_by: retry}
  - name: no reply, cannot be settled
    tools: {charge: {reply_lost: true}}
    expect:
      - {tool: charge, count: 1}
      - {speech: paid, count: 0}
      - {speech: colleague will check, count: 1}
      - {operation: charge, count: 1, state: unknown}
