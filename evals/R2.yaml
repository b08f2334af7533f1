title: A connection is replaced before it ends
agent: {instructions: You are the clinic's receptionist.}
tools:
  find_slot: {read_only: true, takes: 3, returns: Thursday is free.}
model:
  - {to: open, say: We open at eight.}
  - {to: slot, call: {tool: find_slot}}
steps:
  - ask: and when do you open on that day
  - say: find me a slot
  - {until: {tool: find_slot}, zero: starts}
expect:
  - {connection: any, pick: first, text: closed, ends: under 10, as: old}
  - {connection: dropped, count: 0}
  - {connection: any, after: old.ends, pick: first, starts: at most old.ends}
  - {tool: find_slot, count: 1}
  - {speech: Thursday, count: 1}
  - {entry: ^and when do you open on that day$, after: 4, before: 6, count: 1}
  - {wait: when do you open, pick: first, as: usual}
  - {wait: when do you open, after: 6, before: 7, count: 1, seconds: under usual.seconds + 0.5}
  - request: thanks
    pick: last
    connection: at least 2
    instructions: receptionist
    tools: find_slot
    context: [We open at eight.*find me a slot.*Thursday is free.*when do you open, {not: "find_slot: Thursday.*find_slot: Thursday"}]
  - {connection: any, voice: same as old.voice}
runs:
  - name: after a warning
    providers: [cascade, gemini, gemini-vertex, speko-google]  # the other wires have no warning
    steps:
      - {fault: warn, for: 10}
      - {at: 4, ask: and when do you open on that day, lasts: 2}
      - {at: 11, ask: thanks}
  - name: at a known limit
    providers: [cascade, openai, openai-legacy, xai, gemini, gemini-vertex, speko-google, speko-xai]  # Qwen has none
    provider: {limit: 17}
    steps:
      - {at: 4, ask: and when do you open on that day, lasts: 2}
      - {at: 11, ask: thanks}
