// One call: its connection, its microphone and what the user has chosen for them.

import { api } from "../shell/api.js";
import { openMicrophone } from "./audio.js";

export class Call {
  state = "connecting";
  floor = "idle";
  muted = true;
  pushToTalk = false;
  pressed = false;
  began = false;
  unsent = []; // typed before the call was live
  #listener;
  #connection;
  #microphone = null;

  /** The listener has `onEvent(publicEvent)`, `onChange()` and `onNotice(text)`. */
  constructor(Connection, listener) {
    this.#listener = listener;
    this.#connection = new Connection({
      onEvent: (event) => this.#receive(event),
      onState: (state) => this.#enter(state),
    });
  }

  get over() {
    return this.state === "ended" || this.state === "lost";
  }

  async start({ listen }) {
    try {
      const asOperator = (hasKey) => ({ json: hasKey ? { principal: "operator" } : {} });
      const secret = await api("v1/realtime/client_secrets", asOperator);
      if (!this.over) await this.#connection.open(secret.value);
      if (listen && !this.over) await this.setMuted(false);
    } catch (error) {
      this.#listener.onNotice(error.message);
      this.end();
    }
  }

  end() {
    this.#enter("ended");
  }

  levels() {
    return this.#connection.levels();
  }

  async setMuted(muted) {
    if (!muted && !this.#microphone) await this.#openMicrophone();
    this.muted = muted || !this.#microphone;
    this.#apply();
  }

  setPushToTalk(on) {
    this.pushToTalk = on;
    this.pressed = false;
    this.#apply();
  }

  press(down) {
    if (down === this.pressed || !this.pushToTalk || (down && (this.muted || this.state !== "live"))) return;
    this.pressed = this.#connection.transmitting = down;
    this.#connection.send({ type: down ? "antiphon.press" : "antiphon.release" });
    this.#listener.onChange();
  }

  type(text) {
    this.unsent.push(text);
    this.#flush();
  }

  interrupt() {
    this.#connection.send({ type: "output_audio_buffer.clear" });
  }

  decide(callId, approved) {
    this.#connection.send({ type: "antiphon.decide", call_id: callId, approved });
  }

  setConsent(kind, given) {
    this.#connection.send({ type: "antiphon.consent", kind, given });
  }

  submitSecret(value) {
    this.#connection.send({ type: "antiphon.secret", value });
  }

  async #openMicrophone() {
    try {
      const stream = await openMicrophone();
      const [track] = stream.getAudioTracks();
      if (this.over || this.#microphone) return track.stop();
      this.#microphone = track;
      track.onended = () => {
        this.#microphone = null;
        this.#listener.onNotice("The microphone was unplugged. Unmute to use another.");
        this.setMuted(true);
      };
      await this.#connection.setMicrophone(stream);
      this.#listener.onNotice("");
    } catch (error) {
      this.#listener.onNotice(error.message);
    }
  }

  /** Also after a resume, because another worker does not know these choices. */
  #apply() {
    if (this.#microphone) this.#microphone.enabled = !this.muted;
    this.#connection.transmitting = !this.pushToTalk || this.pressed;
    const input = { turn_detection: this.pushToTalk ? null : { type: "semantic_vad" } };
    this.#connection.send({ type: "session.update", session: { type: "realtime", audio: { input } } });
    this.#connection.send({ type: "antiphon.mute", muted: this.muted });
    this.#listener.onChange();
  }

  #flush() {
    if (this.state !== "live") return;
    for (const text of this.unsent.splice(0)) {
      const item = { type: "message", role: "user", content: [{ type: "input_text", text }] };
      this.#connection.send({ type: "conversation.item.create", item });
      this.#connection.send({ type: "response.create" });
    }
  }

  #enter(state) {
    if (this.over) return;
    this.state = state;
    this.began ||= state === "live";
    this.pressed = false;
    if (this.over) {
      this.#connection.close();
      this.#microphone?.stop();
    }
    this.#apply();
    this.#flush();
  }

  #receive(event) {
    if (event.type === "error") this.#listener.onNotice(event.error.message);
    if (event.type !== "antiphon.event") return;
    const { type, payload } = event.event;
    if (type === "floor.changed" || type === "session.started") {
      this.floor = payload.floor ?? "idle";
      this.#listener.onChange();
    }
    this.#listener.onEvent(event.event);
  }
}
