// The scripts are joined into one module. Names from files are only ever set as text.
const $ = (id) => document.getElementById(id);
const TOKEN = encodeURIComponent(new URLSearchParams(location.search).get("token"));

async function call(name, asked = {}) {
  const response = await fetch(`/api/${name}?token=${TOKEN}`, { method: "POST", body: JSON.stringify(asked) }).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("The server has stopped. Every confirmed answer is on disk: start fewbeat review again, and open its new address.");
  }
  const reply = await response.json().catch(() => ({ error: "The server failed: see its terminal." }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

const button = (children, onclick) => Object.assign(make("button", "", ...children), { type: "button", onclick });
const reportLink = (text, path) => Object.assign(make("a", "", text), { href: `${path}?token=${TOKEN}`, target: "_blank" });

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${two((whole / 60) % 60)}:${two(whole % 60)}`;
}

const length = (seconds) => (seconds < 120 ? `${+seconds.toFixed(1)} s` : clock(seconds));
const where = ({ record, start_s, end_s }, hasLength) =>
  start_s === null ? record : `${record} at ${clock(start_s)}${hasLength ? ` for ${length(end_s - start_s)}` : ""}`;

function say(...parts) {
  $("status").className = "";
  $("status").replaceChildren(...parts);
}

function complain(error) {
  say(error.message);
  $("status").className = "error";
}

const setText = (id, text) => ($(id).firstElementChild.textContent = text);
const setPressed = (id, isPressed) => $(id).setAttribute("aria-pressed", Boolean(isPressed));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
