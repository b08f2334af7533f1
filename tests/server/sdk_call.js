// A call through OpenAI's Realtime SDK: spoken over WebSocket, or with no lines typed over WebRTC.
// Returns every event that the server sent.
async ({ url, secret, lines, parameters }) => {
  const { RealtimeAgent, RealtimeSession, tool } = OpenAIAgentsRealtime;
  const execute = async ({ city }) => `rain in ${city}`;
  const weather = tool({ name: "weather", description: "Tell the weather.", parameters, strict: false, execute });
  const agent = new RealtimeAgent({ name: "Forecaster", instructions: "Be brief.", tools: [weather] });
  const session = new RealtimeSession(agent, { transport: lines ? "websocket" : "webrtc", tracingDisabled: true });
  const events = [];
  const errors = [];
  session.on("transport_event", (event) => events.push(event));
  session.on("error", (error) => errors.push(JSON.stringify(error)));

  const until = (name, times = 1) =>
    new Promise((resolve, reject) => {
      session.on(name, () => --times === 0 && resolve());
      setTimeout(reject, 30_000, new Error(`No ${name} came. Errors: ${errors}`));
    });
  const speak = (line) => session.sendAudio(Uint8Array.from(atob(line), (byte) => byte.charCodeAt(0)).buffer);

  await session.connect({ apiKey: secret, url });
  if (lines) speak(lines[0]);
  else session.sendMessage("how is the weather");
  await until("agent_tool_end");
  await until("audio_stopped");
  if (lines) {
    speak(lines[1]);
    await until("audio", 9);
    speak(lines[2]);
    await Promise.all([until("audio_interrupted"), until("audio_stopped", 2)]);
  } else {
    session.sendMessage("tell me a story");
    await new Promise((resolve) => {
      session.on("transport_event", ({ type }) => type === "output_audio_buffer.started" && resolve());
    });
    await new Promise((resolve) => setTimeout(resolve, 1200));
    session.interrupt();
    await until("audio_stopped");
    session.sendMessage("hello instead please");
    await until("audio_stopped");
  }
  session.close();
  return { events, errors };
}
