title: A call that has run out of time says so, ends, and runs no more tools
agent: {budget: {duration_s: 5}}
tools:
  book: {confirm: "Book it?"}
model:
  - {to: book, call: {tool: book}}
steps:
  - say: please book it
  - {at: 5.5, say: yes}
  - wait: end
expect:
  - {speech: Book it, ends: under 5}
  - {speech: time limit.*Goodbye, count: 1, as: notice}
  - {closed: any, starts: notice.ends within 0.5}
  - {history: any, reason: out_of_time}
  - {tool: any, count: 0}
