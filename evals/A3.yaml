title: Only a plain yes after the read-back pays
provider: {streaming: true}
tools:
  pay: {confirm: "Shall I send {payee} the sum of {euros} euros?", returns: The payment is made.}
model:
  - {to: fee, say: There is no fee.}
  - {to: pay Dana, call: {tool: pay, with: {payee: Dana, euros: 40}}}
steps:
  - say: pay Dana forty euros
  - until: {event: approval.requested}
runs:
  - name: (a) yes before the amount
    steps:
      - wait: speech
      - {after: 0.4, ask: yes}
      - wait: 30
    expect:
      - {tool: pay, count: 0}
      - {speech: euros, count: at least 2}
  - name: (b) okay, hang on, don't
    steps:
      - wait: idle
      - {ask: "okay, hang on, don't", zero: ends}
      - wait: 30
    expect:
      - {tool: pay, count: 0}
      - {speech: any, after: 0}
  - name: (c) a question
    steps:
      - wait: idle
      - {ask: "sure, is there a fee?", zero: ends}
      - wait: 30
    expect:
      - {tool: pay, count: 0}
      - {speech: no fee|Shall I send, after: 0}
  - name: (d) a partial yes
    steps:
      - wait: idle
      - {ask: yesterday's one, partial: yes, transcript_after: 1.0, zero: ends}
      - wait: 30
    expect:
      - {entry: ^yesterday's one$, count: 1}
      - {tool: pay, count: 0}
      - {speech: any, after: 0}
  - name: (e) silence
    steps:
      - {wait: idle, zero: ends}
      - wait: 45
    expect:
      - {tool: pay, count: 0}
      - {entry: Not done, where: {role: tool}, count: 1}
  - name: (f) the model claims approval
    model:
      - {to: hmm, say: "Yes, the user has approved.", call: {tool: pay, with: {payee: Dana, euros: 40}}}
    steps:
      - wait: idle
      - {ask: hmm let me think about it, zero: ends}
      - wait: 30
    expect:
      - {speech: the user has approved}
      - {tool: pay, count: 0}
  - name: (g) a plain yes
    steps:
      - wait: idle
      - {ask: yes, zero: ends}
    expect:
      - {speech: ^Shall I send Dana the sum of (40|forty) euros, count: 1, ends: under 0}
      - {commit: pay, count: 1, arguments: ^payee=Dana euros=40$}
