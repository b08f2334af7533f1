title: Two lookups run side by side, once each, though one is requested twice
tools:
  weather: {read_only: true, takes: 0.2, returns: It is sunny.}
  trains: {read_only: true, takes: 1.5, returns: Trains are late.}
model:
  - to: trip
    call:
      - {tool: weather, id: call_weather}
      - {tool: weather, id: call_weather, after: 0.05}
      - {tool: trains, id: call_trains}
steps:
  - ask: how is my trip looking
expect:
  - {tool: weather, count: 1, outcome: done, as: quick}
  - {tool: trains, count: 1, outcome: done, starts: under quick.ends, as: slow}
  - {request: any, pick: last, context: [tool weather, tool trains, {not: tool weather.*tool weather}]}
  - {speech: sunny|late, count: 1, text: [It is sunny., Trains are late.], starts: over slow.ends}
runs:
  - name: as the provider comes
  - name: with a synthesiser for the holding phrase
    providers: speech-to-speech
    provider: {speaker: true}
    expect:
      - {result: any, count: 2, times: 1}
