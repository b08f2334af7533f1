// A call through OpenAI's Realtime SDK. Returns every event that the server sent.
async ({ url, secret, lines, parameters }) => {
  const { RealtimeAgent, RealtimeSession, tool } = OpenAIAgentsRealtime;
  const execute = async ({ city }) => `rain in ${city}`;
  const weather = tool({ name: "weather", description: "Tell the weather.", parameters, strict: false, execute });
  const agent = new RealtimeAgent({ name: "Forecaster", instructions: "Be brief.", tools: [weather] });
  const session = new RealtimeSession(agent, { transport: "websocket", tracingDisabled: true });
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
  speak(lines[0]);
  await until("agent_tool_end");
  await until("audio_stopped");
  speak(lines[1]);
  await until("audio", 9);
  speak(lines[2]);
  await Promise.all([until("audio_interrupted"), until("audio_stopped", 2)]);
  session.close();
  return { events, errors };
}
