title: A result, a request and an interruption all land on one active response
provider: {cancel_delay: 0.55}
tools:
  find_slot: {read_only: true, takes: 6, returns: Thursday is free.}
model:
  - {seen: Mention the survey, say: We have a survey.}
  - {to: nearer, result: Thursday, say: The nearer clinic is free too.}
  - {to: nearer, say: The nearer clinic is free too.}
  - to: meanwhile
    speed: 1.5
    say: >-
      Our main clinic opens at nine on weekdays and closes around six, while weekends are shorter, running from ten
      until four, and parking behind the building is free for every patient.
  - {to: slot, call: {tool: find_slot}}
steps:
  - say: find me a slot
  - {until: {tool: find_slot}, as: lookup}
  - {at: lookup + 2.6, say: your hours meanwhile}
  - {at: lookup + 5, wait: 0, zero: starts}
  - {at: 1.02, app: reply, text: Mention the survey.}
expect:
  - {tool: find_slot, ends: 1.0}
  - {speech: Our main, after: 1.0, before: 1.05}
  - {speech: any, after: 1.3, pick: first, text: ^The nearer clinic is free too.$}
  - {request: nearer, where: {instructions: {not: survey}}, pick: first, context: Thursday is free, unless_gap: turn_control}
  - {outcome: ^(heard|dropped)$, of: reply, count: 1}
runs:
  - name: a whole question
    steps:
      - {at: 1.05, say: is there one nearer}
  - name: one word, whose answer is wanted before the cancellation is confirmed
    provider: {turn_detector: 0.15, silence: 0.1, recognition: 0.02}
    steps:
      - {at: 1.05, say: nearer, lasts: 0.15}
