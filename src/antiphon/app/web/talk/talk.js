// The Talk page: its controls, and what they show of the call.

import "../shell/shell.js";
import { byId, element, icon } from "../shell/dom.js";
import { Call } from "./call.js";
import { CONNECTIONS } from "./connections.js";
import { closePrivacy, connectPrivacy, showPrivacy } from "./privacy.js";
import { Transcript } from "./transcript.js";
import { showWait } from "./waits.js";

const FLOORS = {
  off: ["Ready", "Start a call, then just speak."],
  connecting: ["Connecting", "One moment."],
  resuming: ["Reconnecting", "The call will pick up where it stopped."],
  idle: ["Listening", "Go ahead."],
  muted: ["Muted", "Unmute to speak, or type."],
  waiting: ["Your turn", "Hold the button or the space bar to talk."],
  user: ["You are speaking", "Take your time."],
  thinking: ["Thinking", "An answer is on its way."],
  agent: ["Agent is speaking", "Cut in whenever you like."],
  tool: ["Using a tool", "You can still speak."],
};

const transcript = new Transcript(byId("transcript"));
let call = null;
let awaitingApproval = null;

function start({ listen }) {
  showNotice("");
  const listener = { onEvent: show, onChange: render, onNotice: showNotice };
  call = new Call(CONNECTIONS[byId("connection").value], listener);
  call.setPushToTalk(byId("push-to-talk").checked);
  call.start({ listen });
  animate(call);
}

function showNotice(text) {
  byId("notice").textContent = text;
}

function show(event) {
  const { type, payload } = event;
  if (type === "session.started") byId("provider").textContent = `${payload.provider} · ${payload.model}`;
  if (type === "assistant.audio.started") showWait(payload);
  if (type === "user.turn.committed") showNotice("");
  // Once anything else has been said, the read-back must be heard again.
  if (type === "assistant.turn.started") byId("approve").disabled = true;
  if (type === "session.started" || type.startsWith("approval.") || payload.call_id === awaitingApproval) {
    showApproval(type, payload);
  }
  showPrivacy(event);
  transcript.show(event);
}

function showApproval(type, { call_id: callId, read_back: readBack } = {}) {
  const armed = type === "approval.armed";
  if (type === "approval.requested") byId("read-back").textContent = readBack;
  awaitingApproval = armed || type === "approval.requested" ? callId : null;
  byId("approval").hidden = !awaitingApproval;
  byId("approve").disabled = !armed;
  byId("approval-hint").textContent = armed ? "Say yes or no, or press a button." : "Listen to the end to approve.";
}

function decide(approved) {
  call.decide(awaitingApproval, approved);
  byId("transcript").focus(); // the buttons are about to go, and would take the keyboard's place with them
}

function floorOf({ state, floor, muted, pushToTalk }) {
  if (state !== "live") return state;
  if (floor !== "idle") return floor;
  return muted ? "muted" : pushToTalk ? "waiting" : "idle";
}

function render() {
  if (call?.over) {
    if (call.state === "lost") byId("notice").textContent ||= "The connection was lost. Start a new call.";
    byId("message").value ||= call.unsent.join(" ");
    if (call.began) transcript.divide("Call ended");
    showApproval("session.ended");
    closePrivacy();
    call = null;
  }
  const floor = call ? floorOf(call) : "off";
  const live = call?.state === "live";
  byId("stage").dataset.floor = floor;
  [byId("floor").textContent, byId("hint").textContent] = FLOORS[floor];
  byId("call").textContent = call ? "End call" : "Start call";
  byId("call").className = call ? "danger" : "primary";
  byId("mute").disabled = !live;
  byId("mute").ariaPressed = String(live && call.muted);
  byId("mute").replaceChildren(icon(live && call.muted ? "muted" : "microphone"));
  byId("interrupt").disabled = floor !== "agent" && floor !== "thinking";
  byId("hold").hidden = !byId("push-to-talk").checked;
  byId("hold").disabled = !live || call.muted;
  byId("hold").ariaPressed = String(call?.pressed ?? false);
  byId("connection").disabled = Boolean(call);
}

function animate(shown) {
  const levels = shown === call ? call.levels() : {};
  byId("orb").style.setProperty("--level", (levels[shown.floor === "agent" ? "agent" : "user"] ?? 0).toFixed(2));
  if (shown === call) setTimeout(animate, 60, shown);
}

function talkWithSpaceBar(event) {
  const ownsSpace = event.target.matches("input, select, button:not(#hold), dialog *");
  if (event.code !== "Space" || !call?.pushToTalk || (ownsSpace && !call.pressed)) return;
  event.preventDefault();
  call.press(event.type === "keydown");
}

byId("call").onclick = () => (call ? call.end() : start({ listen: true }));
byId("mute").onclick = () => call.setMuted(!call.muted);
byId("interrupt").onclick = () => call.interrupt();
byId("approve").onclick = () => decide(true);
byId("decline").onclick = () => decide(false);
byId("push-to-talk").onchange = ({ target }) => {
  call?.setPushToTalk(target.checked);
  render();
  if (target.checked) byId("hold").focus();
};
byId("hold").onpointerdown = ({ currentTarget, pointerId }) => {
  currentTarget.setPointerCapture(pointerId);
  call?.press(true);
};
byId("hold").onlostpointercapture = () => call?.press(false);
// A screen reader clicks without holding, so there one click begins the turn and the next ends it.
byId("hold").onclick = ({ detail }) => detail === 0 && call?.press(!call.pressed);
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("message").value.trim();
  if (!text) return;
  if (!call) start({ listen: false });
  call.type(text);
  byId("message").value = "";
};
connectPrivacy(() => call);
addEventListener("keydown", talkWithSpaceBar);
addEventListener("keyup", talkWithSpaceBar);
addEventListener("blur", () => call?.press(false));

byId("interrupt").append(icon("stop"));
byId("send").append(icon("send"));
byId("connection").append(...Object.keys(CONNECTIONS).map((name) => element("option", {}, name)));
render();
