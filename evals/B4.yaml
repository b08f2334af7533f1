title: The agent does not take its own echo for the user
agent:
  greeting: >-
    Welcome to our main clinic, which opens at nine on weekdays and closes around six, while weekends are shorter,
    running from ten until four. Parking behind the building is free for every patient who brings a ticket to reception.
line: {channel: device, echo_db: -10, echo_delay: 0.12}
provider: {streaming: true, recognition: 0.7}  # whatever gets past the echo control is transcribed, and late
model:
  - {to: other, say: That one opens at eight.}
  - {to: doctors, say: "We have seven doctors here, and each of them sees patients on several days of every week."}
steps:
  - {wait: speech, zero: starts}
  - {at: 15, say: tell me about your doctors, as: question}
  - wait: speech
  - {after: 1.5, say: "no wait, I meant the other clinic", as: cut}
expect:
  - {speech: Welcome, count: 1, words: 39, gap: 0, repeated: 0}
  - {event: assistant.paused, before: question, count: 0}
  - {entry: any, where: {role: user}, before: question - 0.1, count: 0}
  - {entry: any, where: {role: user}, count: 2, text: {not: Welcome|reception|seven|patients}}
  - {speech: seven doctors, count: 1, ends: cut to cut + 0.4}
  - {speech: That one opens, count: 1}
