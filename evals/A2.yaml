title: A tool request from an abandoned reply never runs
agent: {can_end_call: true}
provider: {turn_detector: 0.6, silence: 0.2, cancel_delay: 0.3}  # so the reply has begun, and goes on
tools:
  send_receipt: {confirm: false}
model:
  - {to: except one thing, say: "Of course, go ahead."}
steps:
  - {say: that's everything, zero: ends}
  - {at: 0.5, ask: except one thing}
  - {wait: 5, as: later}
expect:
  - {request: everything$, before: 0.5}
  - {closed: any, before: later.ends, count: 0}
  - {tool: any, count: 0}
  - {event: tool.started, count: 0}
  - {speech: "^Of course, go ahead.$", count: 1}
  - {connection: any, unanswered: 0}
  - {request: except one thing, pick: last, pending: ^$}
runs:
  - name: ending the call
    model:
      - {to: everything$, say: Goodbye., at: 0.55, call: {tool: end_conversation, at: 0.7}}
  - name: a write
    model:
      - {to: everything$, say: Goodbye., at: 0.55, call: {tool: send_receipt, at: 0.7}}
