title: When recognition fails, the agent asks again and invents nothing
providers: cascade  # a speech-to-speech model hears the audio itself
model:
  - {to: open, say: We open at eight.}
steps:
  - {fault: recogniser_fails, for: 6}
  - ask: please tell me when you open
  - {at: 12, ask: please tell me when you open, as: again}
expect:
  - {speech: again, before: again, count: 1}
  - {entry: any, where: {role: user}, count: 1, starts: again within 0.1}
  - {speech: eight, count: 1, starts: over again.ends}
