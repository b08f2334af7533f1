title: A reply that was never played is in nobody's history
line: {lag: 0.6}
model:
  - {to: just ask, say: I asked about the day.}
  - {to: Tuesday, say: "Lovely. Would morning or evening suit?", speed: 50}
  - {to: appointment, say: "Which day would you like?"}
steps:
  - ask: I need an appointment
  - say: Tuesday would be best
  - until: {event: assistant.generation.ended}
  - {after: 0.05, say: hang on a moment}
  - {after: 0.2, say: "what did you just ask me?"}
expect:
  - {event: assistant.turn.ended, where: {generated_text: "evening suit"}}
  - {speech: any, where: {of: Lovely|evening}, count: 0}
  - {history: any, text: [{not: Lovely|morning|evening}, "assistant: Which day would you like"]}
  - {request: just ask, pick: last, context: "assistant: Which day would you like\\?"}
  - {request: just ask, pick: last, context: {not: Lovely|morning|evening}, unless_gap: unheard_context}
  - {speech: ^I asked about the day.$, count: 1}
