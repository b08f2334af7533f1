title: An interruption stops an answer that the provider goes on sending
provider: {cancel_delay: 1.5}
model:
  - {to: other clinic, say: That one opens at eight.}
  - to: hours
    speed: 2  # so that it is still being generated at 3.5
    say: >-
      Our main clinic opens at nine on weekdays and closes around six, while weekends are shorter, running from ten
      until four, and parking behind the building is free for every patient with tickets.
steps:
  - say: what are your hours
  - {wait: speech, zero: starts}
  - {at: 2.0, say: "no, the other clinic"}
expect:
  - {speech: Our main clinic, count: 1, ends: 2.0 to 2.25, as: old}
  - {cancel: any, after: 2.0, before: 3.5}
  - {entry: "^no, the other clinic$", role: user, count: 1}
  - {entry: Our main clinic, count: 1, interrupted: true, words: at most old.words}
  - {speech: any, after: 2.25, count: 1, text: ^That one opens at eight.$}
  - {history: any, text: {not: closes|weekends|parking}}
  - {request: other clinic, pick: last, context: {not: closes|weekends|parking}, unless_gap: unheard_context}
