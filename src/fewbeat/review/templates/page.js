// Queues and answers.
const QUEUES = ["likeliest", "edge", "like", "unlike", "audit"];
const queue = { name: "likeliest", label: null, anchor: null, search: null, isSheet: false, ...JSON.parse(sessionStorage.queue ?? "{}") };
const chosen = new Set(); // for an answer of several classes
const mine = []; // this tab's steps: the number of each, and its tiles if it was a sheet
let isBusy = false;
let isPicking = false;
let mayChangeAuditedModel = false;

const hasClass = () => ["likeliest", "audit"].includes(queue.name) || (sheet.isOpen && ["like", "search"].includes(queue.name));
const suggested = () => viewer.item?.label ?? viewer.opinion[0]?.[0];
const unfinishedAudit = () => state.audits.find((audit) => audit.left && audit.is_current);

// One thing at a time, so that a key pressed early never answers an ECG that was not seen.
async function alone(work) {
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  if ($("status").className === "error") say();
  try {
    await work();
  } catch (error) {
    complain(error);
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

function setState(fresh) {
  if (state && fresh.version < state.version) return;
  state = fresh;
  const names = classNames();
  if (!names.includes(queue.label)) queue.label = names[0] ?? null;
  if (JSON.stringify(names) !== $("classes").dataset.names) drawClasses(names);
  drawCounts();
  drawEstimates();
  drawControls();
}

const refresh = () => call("state", { settled: true }).then(setState).then(analyseSoon).catch(complain);

function drawClasses(names) {
  $("classes").dataset.names = JSON.stringify(names);
  $("classes").replaceChildren(...names.map((name, index) =>
    button([dot(name), make("span", "", name), index < 9 && make("kbd", "", `${index + 1}`)], (event) => pick(index, event.shiftKey))));
  for (const id of ["queue-class", "known"]) $(id).replaceChildren(...names.map((name) => new Option(name, name)));
}

function drawControls() {
  const isEmpty = !viewer.item && !sheet.isOpen;
  for (const name of QUEUES) setPressed(name, name === queue.name);
  for (const name of ["likeliest", "edge", "audit"]) $(name).disabled = !state.classes.length;
  document.body.classList.toggle("sheet", sheet.isOpen);
  setPressed("many", queue.isSheet);
  setPressed("several", isPicking);
  $("many").disabled = queue.name === "audit"; // each of its ECGs must be read in full
  $("class-choice").hidden = !hasClass() || !queue.label;
  $("queue-class").value = queue.label;
  $("anchor").textContent = { like: `Like ${queue.anchor?.record}`, search: `Search: ${queue.search?.title}` }[queue.name] ?? "";
  $("notice").textContent = state.notice;
  setText("yes", `Yes: ${suggested()}`);
  setText("reject", state.closed ? `Not ${suggested() ?? "this"}` : "None of these");
  setText("other", sheet.isOpen ? "Another class for all…" : state.classes.length ? "Other class…" : "Name a class…");
  [...$("classes").children].forEach((own, index) => own.setAttribute("aria-pressed", chosen.has(state.classes[index].name)));
  for (const own of $("answers").querySelectorAll("button")) own.disabled = isEmpty;
  Object.entries({ undo: state.last, redo: state.can_redo }).forEach(([id, isPossible]) => ($(id).disabled = !isPossible));
  const shown = {
    single: viewer.item, scope: viewer.item, beside: viewer.item?.nearest, sheet: sheet.isOpen, confirm: sheet.isOpen, empty: isEmpty,
    yes: viewer.item && suggested(), several: viewer.item && state.classes.length > 1, reject: state.classes.length,
  };
  for (const [id, isShown] of Object.entries(shown)) $(id).hidden = !isShown;
  if (isEmpty) drawEmpty(queue);
}

// One ECG, or the tiles of a sheet, or nothing.
async function show({ item = null, tiles = [] }) {
  chosen.clear();
  isPicking = false;
  await viewer.show(item);
  sheet.show(tiles);
  drawControls();
  sheet.arrange();
}

const visit = async (target, more) => show(await call("show", { ...target, ...more }));

const askQueue = (name) =>
  call(name, { queue: queue.name, label: queue.label, search: queue.search?.text, ...(queue.name === "like" && queue.anchor), ...sheet.settings });

async function advance() {
  sessionStorage.queue = JSON.stringify(queue);
  await show(await askQueue(queue.isSheet && queue.name !== "audit" ? "sheet" : "next"));
}

const openQueue = (changes) => alone(async () => {
  const anchor = viewer.item ? viewer.target : sheet.tile?.target;
  if (changes.name === "like" && !anchor) return;
  const before = { ...queue };
  Object.assign(queue, changes, changes.name === "like" && { anchor });
  await advance().catch((error) => {
    Object.assign(queue, before);
    drawControls();
    throw error;
  });
  analyseSoon();
});

// Every call that changes what is saved goes through here.
async function save(name, asked, verb = "Saved") {
  const { step, state: fresh } = await call(name, asked);
  if (name !== "undo") mine.push({ number: step.number, tiles: asked.answers?.length > 1 && sheet.tiles });
  setState(fresh);
  say(`${verb}: ${step.text}.`);
  refresh();
  return step;
}

async function mayTeach() {
  const audit = unfinishedAudit();
  const warning = `The audit of ${audit?.label} is not finished. This changes the model, and the audit will then be of an earlier one. Go on?`;
  return !audit || (mayChangeAuditedModel ||= await confirmed(warning));
}

async function answer(kind, labels = []) {
  if (sheet.isOpen) return sheet.set(kind, labels[0]);
  const { item } = viewer;
  if (isBusy || !item || (!viewer.shown && kind !== "skip")) return;
  if (kind !== "skip" && !item.audit && !(await mayTeach())) return;
  await alone(async () => {
    const asked = { answers: [{ ...viewer.target, kind, labels }], seen: item.seen, audit: item.audit };
    item.seen = null; // after a warning about another tab, the same answer goes through
    await save("answer", asked);
    await advance();
  });
}

function pick(index, isAdding) {
  const name = state.classes[index]?.name;
  if (!name) return;
  if (sheet.isOpen || !(isAdding || isPicking)) return answer("label", [...chosen, name]);
  if (!chosen.delete(name)) chosen.add(name);
  drawControls();
}

const reject = () => (state.closed ? answer("reject", [suggested()]) : answer("none"));

async function nameClass() {
  const name = await ask(`Label ${sheet.isOpen ? "these ECGs" : "this ECG"} with a new class, or any by name`, { list: "known" });
  if (name) return sheet.isOpen ? sheet.propose(name) : answer("label", [...chosen, name]);
}

const undo = () => alone(async () => {
  if (!state.last) return;
  const { number, tiles } = mine.pop() ?? { number: state.last };
  const { target, audit } = await save("undo", { number }, "Undone");
  if (audit) Object.assign(queue, { name: "audit", label: audit });
  if (tiles) await show({ tiles });
  else await (target ? visit(target, { audit, label: hasClass() ? queue.label : null }) : advance());
});

const redo = () => state.can_redo && alone(() => save("redo", {}, "Redone").then(advance));

const exportRun = () => alone(async () => {
  say("Exporting…");
  const { folder } = await call("export");
  say("The model, predictions and report are in ", make("code", "", folder), ". ", reportLink("Open the report", "/report"));
});

alone(async () => {
  setState(await call("state"));
  const audit = unfinishedAudit();
  if (audit) Object.assign(queue, { name: "audit", label: audit.label });
  else if (!state.classes.length && queue.name !== "search") queue.name = "unlike";
  say(
    audit ? `The audit of ${audit.label} goes on.`
    : state.classes.length ? "Answer with the keys shown, or press X for a sheet of many."
    : "These are the oddest ECGs. F searches by a finding or a rule. A names a class, and teaching begins.",
  );
  await advance();
  analyseSoon();
});
