// The scripts are joined into one module. Names from files are only ever set as text.
const $ = (id) => document.getElementById(id);
const TOKEN = encodeURIComponent(new URLSearchParams(location.search).get("token"));
const STOPPED = "The server has stopped. Every saved answer is on disk: start fewbeat review again, and open its new address.";

async function call(name, request = {}) {
  const options = { method: "POST", body: JSON.stringify(request) };
  const response = await fetch(`/api/${name}?token=${TOKEN}`, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  const reply = await response.json().catch(() => ({ error: "The server failed: see its terminal." }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// Replies may overtake each other. The call that this returns gives null for all but the last request.
function latestCall(name) {
  let lastTurn = 0;
  async function ask(request) {
    const turn = ++lastTurn;
    const reply = await call(name, request).catch((error) => ({ note: error.message }));
    return turn === lastTurn ? reply : null;
  }
  ask.cancel = () => lastTurn++;
  return ask;
}

// One thing at a time: whatever is asked for meanwhile is dropped.
let isBusy = false;
async function alone(work) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = true;
  if ($("status").className === "error") say();
  try {
    await work();
  } catch (error) {
    complain(error);
  } finally {
    isBusy = false;
    document.body.ariaBusy = false;
  }
}

// What this tab keeps through a reload. Another run may be served at the same address later.
const tabMemory = {
  read: (name) => JSON.parse(sessionStorage.getItem(`${TOKEN} ${name}`)),
  write: (name, value) => sessionStorage.setItem(`${TOKEN} ${name}`, JSON.stringify(value)),
};

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function makeButton(children, onclick) {
  return Object.assign(make("button", "", ...children), { type: "button", onclick });
}

function makeChoice(type, name, value, text, checked) {
  const input = Object.assign(make("input", ""), { type, name, value, checked });
  return make("label", "", input, text);
}

function makeShape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function fill(id, children) {
  $(id).replaceChildren(...children.filter(Boolean));
}

function setText(buttonId, text) {
  $(buttonId).firstElementChild.textContent = text;
}

function setPressed(id, isPressed) {
  $(id).ariaPressed = Boolean(isPressed);
}

function setShown(isShownById) {
  for (const [id, isShown] of Object.entries(isShownById)) $(id).hidden = !isShown;
}

function say(text = "", className = "") {
  for (const id of ["status", "log-status"]) Object.assign($(id), { textContent: text, className });
}

const complain = (error) => say(error.message, "error");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const following = (choices, value) => choices[(choices.indexOf(value) + 1) % choices.length];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const overlap = (one, other) => one.start_s < other.end_s - 0.002 && other.start_s < one.end_s - 0.002;

function clock(seconds) {
  const whole = Math.round(seconds);
  const twoDigits = (value) => String(Math.floor(value)).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${twoDigits((whole / 60) % 60)}:${twoDigits(whole % 60)}`;
}

function duration(seconds) {
  return seconds < 120 ? `${Number(seconds.toFixed(1))} s` : clock(seconds);
}

function where({ record, start_s }) {
  return start_s === null ? record : `${record} at ${clock(start_s)}`;
}
