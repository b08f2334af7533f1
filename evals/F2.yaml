title: The caller changes language in mid-call, and the agent's own phrases follow
agent: {language: en}
tools:
  find_slot: {read_only: true, takes: 3, returns: Есть время в четверг.}
model:
  - {to: open, say: We open at eight.}
  - {to: запишите, call: {tool: find_slot}}
language: ru
steps:
  - ask: when do you open?
  - {say: "Пожалуйста, запишите меня к врачу на этой неделе.", zero: starts}
  - until: {event: tool.finished}
expect:
  - {speech: Одну минуту, count: 1}
  - {speech: One moment, count: 0}
  - {speech: четверг, count: 1}
