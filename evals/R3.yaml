title: A question asked while the provider is away is answered once
agent: {greeting: Welcome to the clinic.}
tools:
  book: {confirm: "Book {day}?", returns: Monday is booked.}
model:
  - {to: book, call: {tool: book, with: {day: Monday}}}
  - {to: open, say: We open at eight.}
  - {to: park, say: Park behind us.}
  - {to: cost, say: It costs forty.}
  - {to: bring, say: Bring your letter.}
steps:
  - wait: idle
  - ask: when do you open
  - ask: please book Monday
  - ask: yes
  - ask: where do I park
  - ask: what does it cost
  - {fault: drop, times: 2, for: 2.5, zero: starts}
  - {at: 1.0, ask: what should I bring, lasts: 1.0}
  - {wait: 5, as: later}
expect:
  - {refusal: any, count: 2}
  - {connection: any, after: 0.1, pick: first, starts: 2.5 within 0.1}
  - {closed: any, before: later.ends, count: 0}
  - {speech: any, after: 0, count: 1, text: ^Bring your letter.$}
  - {request: bring, pick: last, context: Welcome.*Monday is booked.*It costs forty.*what should I bring}
  - {commit: book, count: 1}
