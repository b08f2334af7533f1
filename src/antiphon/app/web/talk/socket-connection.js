// A call over the Realtime WebSocket, with playback acknowledged and a dropped socket resumed.

import { startCapture, startPlayback } from "./audio.js";

const FINAL_CLOSE_CODES = [1000, 1008];
const STALLED = 4000;
const RETRY_MS = 400;
const HANDSHAKE_MS = 4000; // a frozen server accepts the connection and never answers
const MAX_UNSENT_BYTES = 128_000; // two seconds of speech

export class SocketConnection {
  transmitting = true;
  #listener;
  #socket = null;
  #capture = null;
  #playback = null;
  #resume = null;
  #giveUpAt = null;
  #sequence = 0;
  #played = null;
  #closed = false;

  constructor(listener) {
    this.#listener = listener;
  }

  async open(secret) {
    this.#playback = await startPlayback((played) => {
      this.#played = played;
      this.send({ type: "antiphon.played", item_id: played.itemId, audio_ms: played.audioMs });
    });
    if (this.#closed) return this.#playback.close();
    await new Promise((resolve, reject) => {
      this.#connect(secret, {});
      this.#socket.addEventListener("open", resolve);
      this.#socket.addEventListener("error", () => reject(new Error("The server refused the call. It may be full.")));
    });
  }

  async setMicrophone(stream) {
    this.#capture?.close();
    this.#capture = await startCapture(stream, (audio) => {
      if (this.transmitting) this.send({ type: "input_audio_buffer.append", audio });
    });
    if (this.#closed) this.#capture.close();
  }

  send(event) {
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN) return;
    if (socket.bufferedAmount < MAX_UNSENT_BYTES) return socket.send(JSON.stringify(event));
    // The line is dead, and the browser could take minutes to say so.
    socket.onmessage = socket.onclose = null;
    socket.close(STALLED);
    this.#dropped(STALLED);
  }

  levels() {
    return { user: this.#capture?.level() ?? 0, agent: this.#playback?.level() ?? 0 };
  }

  close() {
    if (this.#closed) return;
    this.#closed = true;
    this.#socket?.close(1000);
    this.#capture?.close();
    this.#playback?.close();
  }

  #connect(credential, query) {
    const url = new URL("v1/realtime", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    url.search = new URLSearchParams({ extensions: "events,playback,resume", ...query });
    this.#socket = new WebSocket(url, ["realtime", `openai-insecure-api-key.${credential}`]);
    const socket = this.#socket;
    const patience = this.#resume && setTimeout(() => socket.close(), HANDSHAKE_MS);
    this.#socket.onopen = () => {
      clearTimeout(patience);
      this.#giveUpAt = null;
      this.#listener.onState("live");
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = ({ code }) => this.#dropped(code);
  }

  #receive(event) {
    this.#sequence = event.sequence ?? this.#sequence;
    if (event.type === "response.output_audio.delta") this.#playback.play(event.item_id, event.end_ms, event.delta);
    else if (event.type === "antiphon.clear") this.#playback.clear();
    else if (event.type === "antiphon.resume_token") this.#resume = event;
    else this.#listener.onEvent(event);
  }

  #dropped(code) {
    if (this.#closed) return;
    this.#playback.clear();
    if (FINAL_CLOSE_CODES.includes(code)) return this.#listener.onState("ended");
    this.#giveUpAt ??= performance.now() + 1000 * (this.#resume?.window_s ?? 0);
    if (performance.now() >= this.#giveUpAt) return this.#listener.onState("lost");
    this.#listener.onState("resuming");
    setTimeout(() => {
      const played = this.#played && { item_id: this.#played.itemId, audio_ms: this.#played.audioMs };
      if (!this.#closed) this.#connect(this.#resume.token, { after: this.#sequence, ...played });
    }, RETRY_MS);
  }
}
