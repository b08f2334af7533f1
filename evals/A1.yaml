title: A booking that the caller talked over is not made again
tools:
  book: {confirm: "Book {day}?", takes: 0.8, returns: Booking R7 is made.}
model:
  - {result: already done, say: You already have that booking.}
  - {to: book, call: {tool: book, with: {day: Monday}}}
steps:
  - ask: please book Monday
  - say: yes
  - {until: {tool: book}, zero: starts}
  - {at: 0.9, say: "sorry, did you book Monday for me"}
expect:
  - {commit: book, count: 1, starts: 0.8}
  - {tool: book, count: 1}
  - {speech: R7, count: 0}
  - {entry: ^Booking R7 is made.$, where: {role: tool}, count: 1}
  - {request: did you book, pick: last, context: "tool book: [^\n]*already done[^\n]*Booking R7"}
  - {speech: ^You already have that booking.$, count: 1}
