title: A hang-up ends everything but the booking that is under way
tools:
  book: {confirm: "Book {day}?", takes: 10, returns: Monday is booked.}
  find_parking: {read_only: true, takes: 20}
model:
  - {to: book, call: {tool: book, with: {day: Monday}}}
  - to: parking
    speed: 20
    say: >-
      Let me look for you. Our main clinic has two garages, one behind the building and one across the road, and both
      are usually free for every patient who brings a ticket to reception.
    call: {tool: find_parking}
steps:
  - ask: please book Monday
  - say: yes
  - {until: {tool: book}, as: booking}
  - {at: booking + 3, say: is there parking}
  - {at: booking + 8, hang_up: true, zero: starts}
  - {at: 4, wait: 0}
expect:
  - {speech: Let me look, ends: 0 within 0.01}
  - {tool: find_parking, count: 1, outcome: cancelled, ends: 0 to 1}
  - {connection: any, text: closed, ends: at most 1}
  - {commit: book, count: 1, starts: 2}
  - {operation: book, state: done, output: Monday is booked}
  - {history: "is there parking.*assistant: Let me look.*tool book: Monday is booked", reason: hang_up}
  - {event: session.ended, count: 1, starts: 2 to 4}
