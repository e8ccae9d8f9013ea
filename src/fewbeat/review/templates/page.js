// Queues, answers and keys.
const QUEUES = ["likeliest", "informative", "like", "unlike", "audit"];
const queue = { name: "likeliest", label: null, anchor: null, ...JSON.parse(sessionStorage.queue ?? "{}") };
const chosen = new Set(); // classes held with Shift for an answer of several
const mine = []; // the numbers of this tab's answers
let isBusy = false;

const hasClass = () => ["likeliest", "audit"].includes(queue.name);
const suggested = () => (hasClass() ? queue.label : viewer.item?.opinion[0]?.[0]);

// One thing at a time, so that a key pressed early never answers an ECG that was not seen.
async function alone(work) {
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  try {
    await work();
  } catch (error) {
    complain(error);
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

function setState(fresh) {
  if (state && fresh.last_number < state.last_number) return;
  state = fresh;
  const names = state.classes.map((own) => own.name);
  if (!names.includes(queue.label)) queue.label = names[0];
  if (JSON.stringify(names) !== $("classes").dataset.names) drawClasses(names);
  drawCounts();
  drawEstimates();
  drawControls();
}

const refresh = () => call("state", { settled: true }).then(setState, complain);

function drawClasses(names) {
  $("classes").dataset.names = JSON.stringify(names);
  $("classes").replaceChildren(...names.map((name, index) => {
    const button = make("button", "", dot(name), make("span", "", name), index < 9 && make("kbd", "", `${index + 1}`));
    button.onclick = (event) => pick(index, event.shiftKey);
    return button;
  }));
  for (const id of ["queue-class", "known"]) $(id).replaceChildren(...names.map((name) => new Option(name, name)));
}

function drawControls() {
  for (const name of QUEUES) setPressed(name, name === queue.name);
  $("class-choice").hidden = !hasClass();
  $("queue-class").value = queue.label;
  $("anchor").textContent = queue.name === "like" ? `like ${queue.anchor.record}` : "";
  setText("reject", state.closed ? `Not ${suggested() ?? "this"}` : "None of these");
  [...$("classes").children].forEach((button, index) => button.setAttribute("aria-pressed", chosen.has(state.classes[index].name)));
  for (const button of $("answers").querySelectorAll("button")) button.disabled = button.id === "undo" ? !state.last : !viewer.item;
  $("reject").disabled ||= state.closed && !hasClass();
  if (!viewer.item) drawEmpty(queue);
}

async function show(item) {
  chosen.clear();
  if (item) await viewer.show(item, queue.name === "audit");
  else Object.assign(viewer, { item: null, shown: null, turn: viewer.turn + 1 });
  for (const id of ["paper", "tools", "readout", "scope"]) $(id).hidden = !item;
  $("scroller").hidden ||= !item;
  $("empty").hidden = Boolean(item);
  drawCaption(item);
  drawControls();
}

async function advance() {
  sessionStorage.queue = JSON.stringify(queue);
  const label = hasClass() ? queue.label : null;
  await show((await call("next", { queue: queue.name, label, ...(queue.name === "like" && queue.anchor) })).item);
}

const openQueue = (changes) => alone(async () => {
  if (changes.name === "like" && !viewer.item) return;
  const before = { ...queue };
  Object.assign(queue, changes, changes.name === "like" && { anchor: viewer.target });
  await advance().catch((error) => {
    Object.assign(queue, before);
    drawControls();
    throw error;
  });
});

function describe({ target, kind, labels }) {
  const where = target.start_s === null ? target.record : `${target.record} at ${clock(target.start_s)}`;
  return kind === "skip" ? `skipped ${where}` : `${where} is ${kind === "reject" ? "not " : ""}${labels.join(" and ")}`;
}

const answer = (kind, labels = []) => alone(async () => {
  const { item } = viewer;
  if (!item || (!viewer.shown && kind !== "skip")) return;
  const asked = { ...viewer.target, kind, labels, seen: item.seen, audit: queue.name === "audit" ? queue.label : null };
  item.seen = null; // after a warning about another tab, the same answer goes through
  const reply = await call("answer", asked);
  mine.push(reply.answer.number);
  setState(reply.state);
  say(`Saved: ${describe(reply.answer)}.`);
  await advance();
  refresh();
});

function pick(index, isAdding) {
  const name = state.classes[index]?.name;
  if (!name) return;
  if (!isAdding) return answer("label", [...chosen, name]);
  if (!chosen.delete(name)) chosen.add(name);
  drawControls();
}

const undo = () => alone(async () => {
  if (!state.last) return;
  const reply = await call("undo", { number: mine.pop() ?? state.last.number });
  const { target, audit } = reply.answer;
  if (audit) Object.assign(queue, { name: "audit", label: audit });
  else if (queue.name === "audit") queue.name = "likeliest";
  setState(reply.state);
  say(`Undone: ${describe(reply.answer)}.`);
  await show((await call("show", { ...target, label: hasClass() ? queue.label : null, blind: Boolean(audit) })).item);
  refresh();
});

function ask(question, list, then) {
  $("question").textContent = question;
  $("reply").value = "";
  $("reply").setAttribute("list", list);
  $("ask").firstElementChild.onsubmit = () => void then($("reply").value.trim());
  $("ask").showModal();
}

const find = (record) => alone(async () => {
  const { item } = await call("show", { record });
  if (queue.name === "audit") queue.name = "likeliest";
  await show(item);
});

const exportRun = () => alone(async () => {
  say("Exporting…");
  const { folder } = await call("export");
  const link = Object.assign(make("a", "", "Open the report"), { href: `/report?token=${TOKEN}`, target: "_blank" });
  say("The model, predictions and report are in ", make("code", "", folder), ". ", link);
});

const BUTTONS = {
  ...Object.fromEntries(QUEUES.map((name) => [name, () => openQueue({ name })])),
  "start-audit": () => alone(() => call("audit", { label: queue.label }).then(setState).then(advance)),
  reject: () => (state.closed ? answer("reject", [queue.label]) : answer("label", ["none"])),
  other: () => ask("Label this ECG with a new class, or any by name", "known", (name) => answer("label", [...chosen, name])),
  skip: () => answer("skip"),
  undo,
  find: () => ask("The name of a record", "", find),
  export: exportRun,
  help: () => $("keys").showModal(),
  layout: () => viewer.change({ layout: following(["3x4", "rows"], viewer.layout) }),
  speed: () => viewer.change({ speed: following(PAPER.speeds, viewer.speed) }),
  gain: () => viewer.change({ gain: following(PAPER.gains, viewer.gain) }),
  waves: () => viewer.change({ waves: !viewer.waves }),
  smaller: () => viewer.zoomBy(-1),
  larger: () => viewer.zoomBy(1),
  callipers: () => callipers.toggle(),
  compare: () => setPressed("compare", document.querySelector("main").classList.toggle("compare")),
  "mark-start": () => viewer.mark(false),
  "mark-end": () => viewer.mark(true),
};
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;
$("queue-class").onchange = (event) => openQueue({ label: event.target.value });
// After a click, Enter and the letters must still be the page's keys.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("change", (event) => event.target.matches("select, [type=range]") && event.target.blur());

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  Y: () => suggested() && answer("label", [...chosen, suggested()]),
  K: () => hasClass() && openQueue({ label: following(state.classes.map((own) => own.name), queue.label) }),
  "=": BUTTONS.larger,
  ESCAPE: () => viewer.unmark(),
  ENTER: () => (chosen.size ? answer("label", [...chosen]) : $("start-audit").checkVisibility() && $("start-audit").click()),
  PAGEDOWN: () => viewer.turnPage(1),
  PAGEUP: () => viewer.turnPage(-1),
};

function actionOf(event) {
  const { key, code, shiftKey, altKey, ctrlKey, metaKey, target } = event;
  const isBracket = "[]".includes(key); // on many keyboards these take Alt or AltGr
  if ((ctrlKey || metaKey) && key === "z") return undo;
  if (metaKey || ((ctrlKey || altKey) && !isBracket) || (key === "Enter" && target.matches("button, a"))) return null;
  if (key in ARROWS) {
    if (target.matches("select")) return null;
    return () => (callipers.svg ? callipers.nudge(...ARROWS[key], shiftKey) : viewer.scroll(...ARROWS[key]));
  }
  if (event.repeat && !key.startsWith("Page")) return null;
  if (/^Digit[1-9]$/.test(code) && !isBracket) return () => pick(code.at(-1) - 1, shiftKey);
  if (/^[1-9]$/.test(key)) return () => pick(key - 1, false);
  const button = [...document.querySelectorAll("[data-key]")].find((own) => own.dataset.key === key.toUpperCase());
  return button ? () => button.click() : KEYS[key.toUpperCase()];
}

addEventListener("keydown", (event) => {
  const action = state && !document.querySelector("dialog[open]") && actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("focus", () => state && refresh());

viewer.label();
alone(async () => {
  setState(await call("state"));
  say("Answer with the keys shown. Y is yes to the queue’s class.");
  await advance();
});
